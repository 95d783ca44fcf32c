-- From journal format 1 to 2. Each event keeps its number and its time.

-- A run's kind is stored with its origin. In format 1 it shows in the run's events.
UPDATE runs SET origin = json_set(origin, '$.kind', coalesce(
    (SELECT CASE
            WHEN event ->> '$.session_opened.policy.replay' NOTNULL THEN 'replay'
            WHEN event ->> '$.session_opened.policy.task.skill' NOTNULL THEN 'skill'
            WHEN event ->> '$.session_opened.policy.task' NOTNULL THEN 'task'
        END
        FROM events WHERE run = runs.id AND event GLOB '{"session_opened"*' ORDER BY seq DESC LIMIT 1),
    (SELECT 'plan' FROM events WHERE run = runs.id AND event GLOB '{"plan_frozen"*'),
    (SELECT 'query' FROM events WHERE run = runs.id AND event GLOB '{"consulted"*'),
    'plan'));

-- The branch's merge events say what they merge.
UPDATE events SET event = json_object(
        'candidate_verified', json_set(event -> '$.rechecked', '$.contents', 'branch'))
    WHERE event GLOB '{"rechecked"*';
UPDATE events SET event = json_set(event, '$.merge_began.contents', 'branch')
    WHERE event GLOB '{"merge_began"*';
UPDATE events SET event = json_set(event, '$.merged.contents', 'branch')
    WHERE event GLOB '{"merged"*';
UPDATE events SET event = json_set(event, '$.merge_refused.contents', 'branch')
    WHERE event GLOB '{"merge_refused"*';
UPDATE events SET event = '{"merge_overtaken":{"contents":"branch"}}'
    WHERE event = '"merge_overtaken"';

-- Ticks and lessons use the same events.
-- An overtaken event refers to the last merge that began.
UPDATE events SET event = json_object('merge_overtaken', json_object('contents', coalesce(
        (SELECT 'lessons' FROM (
            SELECT began.event FROM events AS began
            WHERE began.run = events.run AND began.seq < events.seq
                AND began.event GLOB '{"amendment_began"*'
            ORDER BY began.seq DESC LIMIT 1)
        WHERE event ->> '$.amendment_began.amendment.lessons' NOTNULL),
        'tick')))
    WHERE event = '"amendment_overtaken"';
UPDATE events SET event = json_object('merge_began', json_object(
        'contents', iif(event ->> '$.amendment_began.amendment.tick' NOTNULL, 'tick', 'lessons'),
        'merge', event -> '$.amendment_began.merge',
        'update', event -> '$.amendment_began.amendment'))
    WHERE event GLOB '{"amendment_began"*';
UPDATE events SET event = json_object('merge_refused', json_object(
        'contents', event ->> '$.amendment_put_off.chore',
        'reason', event ->> '$.amendment_put_off.notice'))
    WHERE event GLOB '{"amendment_put_off"*';
UPDATE events SET event = json_object('bookkeeping_done', json_object(
        'update', event -> '$.amended.amendment'))
    WHERE event GLOB '{"amended"*';

-- Finds the run that has taken an addition.
CREATE INDEX events_by_addition ON events (event ->> '$.added.id') WHERE event GLOB '{"added"*';
