CREATE TABLE `wf_budget` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text NOT NULL,
	`tokens` integer NOT NULL,
	`cost_usd` real NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
CREATE TABLE `wf_staged_value` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text PRIMARY KEY NOT NULL,
	`created_at` integer NOT NULL,
	`content` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `wf_blob_deletion` (
	`workspace` text DEFAULT '' NOT NULL,
	`key_prefix` text NOT NULL,
	PRIMARY KEY(`workspace`, `key_prefix`)
);
--> statement-breakpoint
CREATE TABLE `wf_workspace` (
	`workspace` text PRIMARY KEY DEFAULT '' NOT NULL,
	`max_concurrent_runs` integer,
	`max_cost_usd_per_month` real
);
--> statement-breakpoint
DROP INDEX `wf_agent_slug_unique`;--> statement-breakpoint
ALTER TABLE `wf_agent` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `wf_agent_slug` ON `wf_agent` (`workspace`,`slug`);--> statement-breakpoint
DROP INDEX `wf_workflow_slug_unique`;--> statement-breakpoint
ALTER TABLE `wf_workflow` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `wf_workflow_slug` ON `wf_workflow` (`workspace`,`slug`);--> statement-breakpoint
DROP INDEX `wf_eval_set_slug_unique`;--> statement-breakpoint
ALTER TABLE `wf_eval_set` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX `wf_eval_set_slug` ON `wf_eval_set` (`workspace`,`slug`);--> statement-breakpoint
DROP INDEX `wf_feedback_subject_id_unique`;--> statement-breakpoint
DROP INDEX `wf_feedback_time`;--> statement-breakpoint
ALTER TABLE `wf_feedback` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_feedback_run` ON `wf_feedback` (`workspace`,`run_id`);--> statement-breakpoint
CREATE UNIQUE INDEX `wf_feedback_subject` ON `wf_feedback` (`workspace`,`subject_id`);--> statement-breakpoint
CREATE INDEX `wf_feedback_time` ON `wf_feedback` (`workspace`,`created_at`,`rating`);--> statement-breakpoint
DROP INDEX `wf_run_list`;--> statement-breakpoint
DROP INDEX `wf_run_idempotency`;--> statement-breakpoint
DROP INDEX `wf_run_child_keys`;--> statement-breakpoint
DROP INDEX `wf_run_thread`;--> statement-breakpoint
DROP INDEX `wf_run_admitted`;--> statement-breakpoint
DROP INDEX `wf_run_gated`;--> statement-breakpoint
ALTER TABLE `wf_run` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_due_by_workspace` ON `wf_run` (`queue`,`workspace`,`due_at`) WHERE due_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_subject` ON `wf_run` (`workspace`,`subject_id`) WHERE subject_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_correlation` ON `wf_run` (`workspace`,`correlation_id`) WHERE correlation_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_actor` ON `wf_run` (`workspace`,`actor_id`) WHERE actor_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_unfinished` ON `wf_run` (`queue`) WHERE coalesce(finished_at, 0) = 0;--> statement-breakpoint
CREATE INDEX `wf_run_backlog` ON `wf_run` (`workspace`,`gate`) WHERE gate = 'workspace';--> statement-breakpoint
CREATE INDEX `wf_run_list` ON `wf_run` (`workspace`,`id`,`status`,`parent_run_id`,`is_eval`,`created_at`,`trigger_kind`,`workflow_id`,`workflow_version_id`,`subject_id`,`correlation_id`,`actor_id`,`label`);--> statement-breakpoint
CREATE UNIQUE INDEX `wf_run_idempotency` ON `wf_run` (`workspace`,`idempotency_key`,`is_trial`) WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_child_keys` ON `wf_run` (`key_prefix`) WHERE root_run_id <> id;--> statement-breakpoint
CREATE INDEX `wf_run_thread` ON `wf_run` (`workspace`,`thread_id`) WHERE thread_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_admitted` ON `wf_run` (`workspace`,`concurrency_key`) WHERE owner IS NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_run_gated` ON `wf_run` (`workspace`,`concurrency_key`) WHERE gate = 'key';--> statement-breakpoint
DROP INDEX `wf_wait_open`;--> statement-breakpoint
ALTER TABLE `wf_wait` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_wait_kind` ON `wf_wait` (`workspace`,`kind`,`id`) WHERE status <> 'held';--> statement-breakpoint
CREATE INDEX `wf_wait_open` ON `wf_wait` (`workspace`,`kind`,`id`) WHERE status = 'open';--> statement-breakpoint
CREATE TABLE `__new_wf_tally` (
	`workspace` text DEFAULT '' NOT NULL,
	`hour` integer NOT NULL,
	`model_id` text NOT NULL,
	`runs` integer NOT NULL,
	`completed` integer NOT NULL,
	`failed` integer NOT NULL,
	`cancelled` integer NOT NULL,
	`duration_ms` integer NOT NULL,
	`steps` integer NOT NULL,
	`input_tokens` integer NOT NULL,
	`output_tokens` integer NOT NULL,
	PRIMARY KEY(`workspace`, `hour`, `model_id`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_tally`("workspace", "hour", "model_id", "runs", "completed", "failed", "cancelled", "duration_ms", "steps", "input_tokens", "output_tokens") SELECT '', "hour", "model_id", "runs", "completed", "failed", "cancelled", "duration_ms", "steps", "input_tokens", "output_tokens" FROM `wf_tally`;--> statement-breakpoint
DROP TABLE `wf_tally`;--> statement-breakpoint
ALTER TABLE `__new_wf_tally` RENAME TO `wf_tally`;--> statement-breakpoint
CREATE TABLE `__new_wf_workflow_assignment` (
	`workspace` text DEFAULT '' NOT NULL,
	`trigger_kind` text NOT NULL,
	`workflow_id` text NOT NULL,
	`assigned_by` text,
	`assigned_at` integer NOT NULL,
	PRIMARY KEY(`workspace`, `trigger_kind`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_workflow_assignment`("workspace", "trigger_kind", "workflow_id", "assigned_by", "assigned_at") SELECT '', "trigger_kind", "workflow_id", "assigned_by", "assigned_at" FROM `wf_workflow_assignment`;--> statement-breakpoint
DROP TABLE `wf_workflow_assignment`;--> statement-breakpoint
ALTER TABLE `__new_wf_workflow_assignment` RENAME TO `wf_workflow_assignment`;--> statement-breakpoint
CREATE TABLE `__new_wf_snapshot` (
	`workspace` text DEFAULT '' NOT NULL,
	`hash` text NOT NULL,
	`content` text NOT NULL,
	PRIMARY KEY(`workspace`, `hash`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_snapshot`("workspace", "hash", "content") SELECT '', "hash", "content" FROM `wf_snapshot`;--> statement-breakpoint
DROP TABLE `wf_snapshot`;--> statement-breakpoint
ALTER TABLE `__new_wf_snapshot` RENAME TO `wf_snapshot`;--> statement-breakpoint
CREATE TABLE `__new_wf_model` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text NOT NULL,
	`provider_id` text,
	`enabled` integer,
	`entry` text,
	`updated_at` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_model`("workspace", "id", "provider_id", "enabled", "entry", "updated_at") SELECT '', "id", "provider_id", "enabled", "entry", "updated_at" FROM `wf_model`;--> statement-breakpoint
DROP TABLE `wf_model`;--> statement-breakpoint
ALTER TABLE `__new_wf_model` RENAME TO `wf_model`;--> statement-breakpoint
CREATE TABLE `__new_wf_model_provider` (
	`workspace` text DEFAULT '' NOT NULL,
	`id` text NOT NULL,
	`last_refreshed_at` integer NOT NULL,
	PRIMARY KEY(`workspace`, `id`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_model_provider`("workspace", "id", "last_refreshed_at") SELECT '', "id", "last_refreshed_at" FROM `wf_model_provider`;--> statement-breakpoint
DROP TABLE `wf_model_provider`;--> statement-breakpoint
ALTER TABLE `__new_wf_model_provider` RENAME TO `wf_model_provider`;--> statement-breakpoint
CREATE TABLE `__new_wf_tally_mark` (
	`workspace` text DEFAULT '' NOT NULL,
	`run_id` text NOT NULL,
	PRIMARY KEY(`workspace`, `run_id`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_tally_mark`("workspace", "run_id") SELECT '', "run_id" FROM `wf_tally_mark`;--> statement-breakpoint
DROP TABLE `wf_tally_mark`;--> statement-breakpoint
ALTER TABLE `__new_wf_tally_mark` RENAME TO `wf_tally_mark`;--> statement-breakpoint
CREATE TABLE `__new_wf_tally_pending` (
	`workspace` text DEFAULT '' NOT NULL,
	`run_id` text NOT NULL,
	`is_ended` integer DEFAULT false NOT NULL,
	PRIMARY KEY(`workspace`, `run_id`)
);
--> statement-breakpoint
INSERT INTO `__new_wf_tally_pending`("workspace", "run_id", "is_ended") SELECT '', "run_id", 0 FROM `wf_tally_pending`;--> statement-breakpoint
DROP TABLE `wf_tally_pending`;--> statement-breakpoint
ALTER TABLE `__new_wf_tally_pending` RENAME TO `wf_tally_pending`;--> statement-breakpoint
ALTER TABLE `wf_agent_draft` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_agent_version` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_schedule` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_workflow_draft` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_workflow_version` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_eval_result` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_eval_result_run` ON `wf_eval_result` (`workspace`,`wf_run_id`);--> statement-breakpoint
ALTER TABLE `wf_eval_row` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_eval_run` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_eval_run_list` ON `wf_eval_run` (`workspace`,`id`);--> statement-breakpoint
ALTER TABLE `wf_callback` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_callback` ADD `owner` text;--> statement-breakpoint
CREATE INDEX `wf_callback_owner` ON `wf_callback` (`owner`) WHERE owner IS NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_message` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_entry` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_log` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_spend` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_spend` ADD `month` text;--> statement-breakpoint
ALTER TABLE `wf_run_spend` ADD `reserved_at` integer;--> statement-breakpoint
CREATE INDEX `wf_run_spend_month` ON `wf_run_spend` (`workspace`,`reserved_at`) WHERE month IS NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_step` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_run_usage` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_api_key` ADD `workspace` text DEFAULT '' NOT NULL;--> statement-breakpoint
CREATE INDEX `wf_api_key_list` ON `wf_api_key` (`workspace`,`id`);--> statement-breakpoint
INSERT INTO wf_budget (id, tokens, cost_usd) SELECT budget_id, sum(tokens), sum(cost_usd) FROM wf_run_spend GROUP BY budget_id;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0002_workspaces');
