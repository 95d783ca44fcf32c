// The page's own types. Those of what the server sends are generated, in api.d.ts.

/** With its place among those that have come. */
type NumberedStep = LogStep & { number: number };

type Query = Record<string, string | number | null | undefined>;
type Listener = (event: Event) => void;
type Props = Record<string, string | number | boolean | null | undefined | Listener>;
type Child = Tag | string | number | false | null | undefined | Child[];

/** An element as a view wants it. */
interface Tag {
  name: string;
  props: Props;
  children: (Tag | string)[];
}
