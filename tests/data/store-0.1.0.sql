-- The dump of a reply store that medrepro 0.1.0 wrote.
BEGIN TRANSACTION;
CREATE TABLE models (identity TEXT PRIMARY KEY, model_digest TEXT NOT NULL);
INSERT INTO "models" VALUES('alone','own');
INSERT INTO "models" VALUES('base','scripted');
INSERT INTO "models" VALUES('tuned','scripted');
CREATE TABLE replies (
    key TEXT PRIMARY KEY, text TEXT NOT NULL, finish_reason TEXT NOT NULL, prompt_tokens INTEGER,
    reply_tokens INTEGER, model_digest TEXT NOT NULL, runtime TEXT NOT NULL, reasoning TEXT, logprobs TEXT
, entropies TEXT, hidden BLOB);
INSERT INTO "replies" VALUES('a1','Yes é','stop',5,2,'own','cpu','why','[-0.5]','[0.25]',X'00FF');
INSERT INTO "replies" VALUES('a2','','empty',NULL,NULL,'own','served',NULL,'null','null',NULL);
INSERT INTO "replies" VALUES('c4198a4fa6d3d76e1d4d9f22ee2c081b','old base','stop',1,1,'scripted','cpu',NULL,'null','null',NULL);
INSERT INTO "replies" VALUES('92a2e075eea9629b36a4db2478c5d3c0','old tuned','stop',1,1,'scripted','cpu',NULL,'null','null',NULL);
COMMIT;
PRAGMA user_version = 1;
