CREATE TABLE `wf_slot_figures` (
	`workspace` text DEFAULT '' NOT NULL,
	`slot` integer NOT NULL,
	`revision` integer DEFAULT 0 NOT NULL,
	`totals` text,
	`workflows` text,
	PRIMARY KEY(`workspace`, `slot`)
);
--> statement-breakpoint
CREATE INDEX `wf_slot_figures_stale` ON `wf_slot_figures` (`workspace`,`slot`) WHERE totals IS NULL;--> statement-breakpoint
DROP TABLE `wf_run_filter`;--> statement-breakpoint
CREATE TABLE `wf_run_filter` (
	`workspace` text DEFAULT '' NOT NULL,
	`shard` integer NOT NULL,
	`block_id` text NOT NULL,
	`bits` text NOT NULL,
	PRIMARY KEY(`workspace`, `shard`, `block_id`, `bits`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `wf_run_block_time` ON `wf_run_block` (`workspace`,`max_created_at`,`min_created_at`,`last_id`);--> statement-breakpoint
UPDATE wf_run_block SET is_indexed = FALSE, revision = revision + 1;--> statement-breakpoint
INSERT INTO wf_slot_figures (workspace, slot) SELECT DISTINCT workspace, slot FROM wf_run_sum;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0007_slot_figures');
