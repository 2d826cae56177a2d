DROP TABLE `wf_tally`;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0005_drop_tally');
