CREATE TABLE `wf_request` (
	`workspace` text DEFAULT '' NOT NULL,
	`hash` text NOT NULL,
	`attempt_id` text NOT NULL,
	`response` text,
	`created_at` integer NOT NULL,
	PRIMARY KEY(`workspace`, `hash`)
);
--> statement-breakpoint
CREATE INDEX `wf_request_time` ON `wf_request` (`workspace`,`created_at`);--> statement-breakpoint
ALTER TABLE `wf_agent` ADD `paused` integer DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_agent` ADD `deleted_slug` text;--> statement-breakpoint
ALTER TABLE `wf_workflow` ADD `paused` integer DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE `wf_workflow` ADD `deleted_slug` text;--> statement-breakpoint
ALTER TABLE `wf_thread_message` ADD `unanswered` text;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0004_requests_and_audit');
