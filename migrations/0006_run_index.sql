CREATE TABLE `wf_waiting_sum` (
	`workspace` text DEFAULT '' NOT NULL,
	`run_id` text NOT NULL,
	`created_at` integer NOT NULL,
	`slot` integer NOT NULL,
	`workflow_id` text NOT NULL,
	`facet` text NOT NULL,
	`trigger_kind` text NOT NULL,
	`status` text NOT NULL,
	`detail` text NOT NULL,
	`run_count` integer NOT NULL,
	`deleted_count` integer NOT NULL,
	`duration_ms` integer NOT NULL,
	`steps` integer NOT NULL,
	`input_tokens` integer NOT NULL,
	`output_tokens` integer NOT NULL,
	`cache_read_tokens` integer DEFAULT 0 NOT NULL,
	`cache_write_tokens` integer DEFAULT 0 NOT NULL,
	`reasoning_tokens` integer DEFAULT 0 NOT NULL,
	`priced_input_tokens` integer DEFAULT 0 NOT NULL,
	`priced_output_tokens` integer DEFAULT 0 NOT NULL,
	`cost_usd` real DEFAULT 0 NOT NULL,
	PRIMARY KEY(`workspace`, `run_id`, `facet`, `detail`)
);
--> statement-breakpoint
ALTER TABLE `wf_run_block` ADD `attributes` text;--> statement-breakpoint
ALTER TABLE `wf_tally_pending` ADD `is_summed` integer DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run` ADD `has_live_tools` integer;--> statement-breakpoint
ALTER TABLE `wf_run` ADD `summed_epoch` integer;--> statement-breakpoint
CREATE INDEX `wf_run_changed` ON `wf_run` (`workspace`) WHERE summed_epoch <> epoch;--> statement-breakpoint
UPDATE wf_run_block SET is_indexed = FALSE, revision = revision + 1;--> statement-breakpoint
DELETE FROM wf_run_filter;--> statement-breakpoint
CREATE TABLE `__new_wf_run_sum` (
	`workspace` text DEFAULT '' NOT NULL,
	`slot` integer NOT NULL,
	`workflow_id` text NOT NULL,
	`facet` text NOT NULL,
	`trigger_kind` text NOT NULL,
	`status` text NOT NULL,
	`detail` text NOT NULL,
	`run_count` integer NOT NULL,
	`deleted_count` integer NOT NULL,
	`duration_ms` integer NOT NULL,
	`steps` integer NOT NULL,
	`input_tokens` integer NOT NULL,
	`output_tokens` integer NOT NULL,
	`cache_read_tokens` integer DEFAULT 0 NOT NULL,
	`cache_write_tokens` integer DEFAULT 0 NOT NULL,
	`reasoning_tokens` integer DEFAULT 0 NOT NULL,
	`priced_input_tokens` integer DEFAULT 0 NOT NULL,
	`priced_output_tokens` integer DEFAULT 0 NOT NULL,
	`cost_usd` real DEFAULT 0 NOT NULL,
	PRIMARY KEY(`workspace`, `slot`, `workflow_id`, `facet`, `trigger_kind`, `status`, `detail`)
) WITHOUT ROWID;--> statement-breakpoint
INSERT INTO `__new_wf_run_sum` SELECT * FROM `wf_run_sum`;--> statement-breakpoint
DROP TABLE `wf_run_sum`;--> statement-breakpoint
ALTER TABLE `__new_wf_run_sum` RENAME TO `wf_run_sum`;--> statement-breakpoint
INSERT INTO wf_run_sum (workspace, slot, workflow_id, facet, trigger_kind, status, detail, run_count, deleted_count, duration_ms, steps, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, priced_input_tokens, priced_output_tokens, cost_usd)
SELECT workspace, (slot / 100000000 + 2) * 100000000 + slot % 100000000 / 4, workflow_id, facet, trigger_kind, status, detail,
  sum(run_count), sum(deleted_count), sum(duration_ms), sum(steps), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(reasoning_tokens), sum(priced_input_tokens), sum(priced_output_tokens), sum(cost_usd)
FROM wf_run_sum WHERE slot >= 100000000 GROUP BY 1, 2, 3, 4, 5, 6, 7;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0006_run_index');
