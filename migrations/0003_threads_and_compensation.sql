CREATE TABLE `wf_connection` (
	`workspace` text DEFAULT '' NOT NULL,
	`name` text NOT NULL,
	`kind` text NOT NULL,
	`url` text,
	`base_url` text,
	`credential` text,
	`updated_at` integer NOT NULL,
	`updated_by` text,
	PRIMARY KEY(`workspace`, `name`)
);
--> statement-breakpoint
CREATE TABLE `wf_connection_tool` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text NOT NULL,
	`connection_name` text NOT NULL,
	`definition` text NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE TABLE `wf_credential` (
	`workspace` text DEFAULT '' NOT NULL,
	`name` text NOT NULL,
	`type` text NOT NULL,
	`domains` text NOT NULL,
	`ciphertext` text NOT NULL,
	`revision` text NOT NULL,
	`refresh_leased_until` integer,
	`updated_at` integer NOT NULL,
	`updated_by` text,
	PRIMARY KEY(`workspace`, `name`)
);
--> statement-breakpoint
CREATE TABLE `wf_subscription` (
	`workspace` text DEFAULT '' NOT NULL,
	`workflow_id` text NOT NULL,
	`trigger_kind` text NOT NULL,
	PRIMARY KEY(`workspace`, `workflow_id`)
);
--> statement-breakpoint
CREATE INDEX `wf_subscription_kind` ON `wf_subscription` (`workspace`,`trigger_kind`);--> statement-breakpoint
CREATE TABLE `wf_webhook` (
	`workspace` text DEFAULT '' NOT NULL,
	`workflow_id` text NOT NULL,
	`token` text NOT NULL,
	`token_hash` text NOT NULL,
	PRIMARY KEY(`workspace`, `workflow_id`)
);
--> statement-breakpoint
CREATE UNIQUE INDEX `wf_webhook_token` ON `wf_webhook` (`workspace`,`token_hash`);--> statement-breakpoint
CREATE TABLE `wf_thread` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text NOT NULL,
	`actor_id` text,
	`subject_id` text,
	`correlation_id` text,
	`head_run_id` text NOT NULL,
	`created_at` integer NOT NULL,
	`updated_at` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE INDEX `wf_thread_list` ON `wf_thread` (`workspace`,`head_run_id`);--> statement-breakpoint
CREATE INDEX `wf_thread_actor` ON `wf_thread` (`workspace`,`actor_id`,`head_run_id`);--> statement-breakpoint
CREATE TABLE `wf_thread_message` (
	`workspace` text DEFAULT '' NOT NULL,
	`run_id` text PRIMARY KEY NOT NULL,
	`thread_id` text NOT NULL,
	`previous_run_id` text,
	`depth` integer NOT NULL,
	`replaces_run_id` text,
	`message_id` text,
	`title` text,
	`partial_read_at` integer,
	`context_depth` integer,
	`handoffs` text,
	`compaction` text,
	`message` text
);
--> statement-breakpoint
CREATE INDEX `wf_thread_message_depth` ON `wf_thread_message` (`workspace`,`thread_id`,`depth`);--> statement-breakpoint
CREATE INDEX `wf_thread_message_id` ON `wf_thread_message` (`workspace`,`thread_id`,`message_id`) WHERE message_id IS NOT NULL;--> statement-breakpoint
CREATE TABLE `wf_pruned_run` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text PRIMARY KEY NOT NULL,
	`root_run_id` text NOT NULL,
	`thread_id` text,
	`subject_id` text,
	`correlation_id` text,
	`actor_id` text
);
--> statement-breakpoint
DROP INDEX `wf_wait_run`;--> statement-breakpoint
CREATE INDEX `wf_wait_run` ON `wf_wait` (`run_id`,`settled`);--> statement-breakpoint
ALTER TABLE `wf_run` ADD `cancels_gracefully` integer DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run` ADD `replay_index` text;--> statement-breakpoint
CREATE INDEX `wf_run_thread_queue` ON `wf_run` (`workspace`,`thread_id`) WHERE thread_id IS NOT NULL AND finished_at IS NULL;--> statement-breakpoint
ALTER TABLE `wf_run_step` ADD `compensation` text;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `cache_read_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `cache_write_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `reasoning_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `priced_input_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `priced_output_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `cost_usd` real DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_tally` ADD `cache_read_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_tally` ADD `cache_write_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_tally` ADD `reasoning_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_tally` ADD `priced_input_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_tally` ADD `priced_output_tokens` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_tally` ADD `cost_usd` real DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_message_unread` ON `wf_message` (`run_id`) WHERE NOT is_read;--> statement-breakpoint
INSERT INTO wf_thread_message (workspace, run_id, thread_id, previous_run_id, depth, message_id)
  SELECT linked.workspace, linked.id, linked.thread_id, (SELECT id FROM wf_run WHERE workspace = linked.workspace AND thread_id = linked.thread_id AND rowid = linked.previous_rowid), linked.depth, linked.id || '-user'
  FROM (SELECT workspace, id, thread_id, max(current_rowid) OVER earlier AS previous_rowid, count(current_rowid) OVER earlier AS depth
    FROM (SELECT workspace, id, thread_id, rowid AS run_rowid,
        CASE WHEN NOT is_trial AND NOT EXISTS (SELECT 1 FROM wf_run AS successor WHERE successor.source_run_id = run.id) THEN rowid END AS current_rowid
      FROM wf_run AS run WHERE thread_id IS NOT NULL) AS runs
    WINDOW earlier AS (PARTITION BY workspace, thread_id ORDER BY run_rowid ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS linked;--> statement-breakpoint
INSERT INTO wf_thread (workspace, id, actor_id, subject_id, correlation_id, head_run_id, created_at, updated_at)
  SELECT first_run.workspace, first_run.thread_id, first_run.actor_id, first_run.subject_id, first_run.correlation_id, last_run.id, first_run.created_at, last_run.created_at
  FROM (SELECT min(rowid) AS first_rowid, max(rowid) AS last_rowid FROM wf_run WHERE thread_id IS NOT NULL AND NOT is_trial GROUP BY workspace, thread_id) AS threads
  JOIN wf_run AS first_run ON first_run.rowid = threads.first_rowid JOIN wf_run AS last_run ON last_run.rowid = threads.last_rowid;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0003_threads_and_compensation');
