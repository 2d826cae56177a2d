DROP TABLE "wf_tally" CASCADE;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0003_drop_tally');
