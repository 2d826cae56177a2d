DROP INDEX `wf_run_idempotency`;--> statement-breakpoint
ALTER TABLE `wf_run` ADD `is_trial` integer DEFAULT false NOT NULL;--> statement-breakpoint
UPDATE `wf_run` SET `is_trial` = 1 WHERE iif(json_valid(`settings`), json_extract(`settings`, '$.context.simulate'), 0);--> statement-breakpoint
CREATE INDEX `wf_run_source` ON `wf_run` (`source_run_id`) WHERE source_run_id IS NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `wf_run_idempotency` ON `wf_run` (`idempotency_key`,`is_trial`) WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0001_trial_runs');
