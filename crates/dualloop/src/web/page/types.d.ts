// The page's own types. Those of what the server sends are generated, in generated.d.ts.

/** With its place among those that have come. */
type NumberedStep = (LogStep | { kind: "gap"; text: string }) & { number: number };

/** What a span of the timeline and a call have in common. */
type Timing = Omit<Span, "packet">;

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
