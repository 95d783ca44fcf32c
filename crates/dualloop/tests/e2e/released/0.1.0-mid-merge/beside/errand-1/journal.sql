BEGIN TRANSACTION;
CREATE TABLE events (
        seq INTEGER PRIMARY KEY, run TEXT NOT NULL, at INTEGER NOT NULL, event TEXT NOT NULL);
INSERT INTO "events" VALUES(1,'20261231-010113-81a8',1798678873533,'{"consulted":{"errands":[{"purpose":"ask","agent":[]}]}}');
INSERT INTO "events" VALUES(2,'20261231-010113-81a8',1798678873543,'{"session_opened":{"policy":{"ladder":[{"name":"mine","model":null}],"reviewer":"default","slots":5,"attempts":1,"merge":true,"budget_usd":null,"deadline":null,"baseline_first":false,"sandbox":null,"shares":{},"aliases":[],"planner":[],"council":[],"core":[],"project_checks":[],"task":null,"replay":null},"flags":{"agent":[],"slots":null,"merge":null,"budget_usd":null,"max_time":null}}}');
INSERT INTO "events" VALUES(3,'20261231-010113-81a8',1798678873555,'{"surveyed":{"head":"0875e4ab227d3c4826d429a6ee48028f6735a5cb","dirty":{},"touched":[]}}');
INSERT INTO "events" VALUES(4,'20261231-010113-81a8',1798678873555,'{"attempt_started":{"packet":1,"dispatch":{"role":"council","slot":1,"agent":{"name":"mine","model":null},"base":"0875e4ab227d3c4826d429a6ee48028f6735a5cb","slot_is_suspect":true}}}');
INSERT INTO "events" VALUES(5,'20261231-010113-81a8',1798678873573,'{"worker_ended":{"packet":1,"harvest":{"ending":"claimed","work":null,"report":{"status":"done","summary":"Done."},"usage":{"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cost_usd":null,"unpriced_calls":1}}}}');
INSERT INTO "events" VALUES(6,'20261231-010113-81a8',1798678873574,'{"audited":{"packet":1,"work":{"base":"0875e4ab227d3c4826d429a6ee48028f6735a5cb","commit":"0875e4ab227d3c4826d429a6ee48028f6735a5cb"},"findings":[],"checks":[]}}');
INSERT INTO "events" VALUES(7,'20261231-010113-81a8',1798678873574,'{"concluded":{"packet":1}}');
INSERT INTO "events" VALUES(8,'20261231-010113-81a8',1798678873574,'{"session_closed":{"outcome":"done"}}');
CREATE TABLE runs (
        id TEXT PRIMARY KEY, origin TEXT NOT NULL, opened INTEGER NOT NULL, unfinished INTEGER NOT NULL);
INSERT INTO "runs" VALUES('20261231-010113-81a8','{"run":"20261231-010113-81a8","target":{"branch":"main"},"base":"0875e4ab227d3c4826d429a6ee48028f6735a5cb","branch":"dualloop/20261231-010113-81a8"}',1,0);
CREATE INDEX events_by_run ON events (run);
COMMIT;
PRAGMA user_version = 1;
