CREATE TABLE "wf_connection" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"url" text COLLATE "C",
	"base_url" text COLLATE "C",
	"credential" text COLLATE "C",
	"updated_at" bigint NOT NULL,
	"updated_by" text COLLATE "C",
	CONSTRAINT "wf_connection_pkey" PRIMARY KEY("workspace","name")
);--> statement-breakpoint
CREATE TABLE "wf_connection_tool" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"connection_name" text COLLATE "C" NOT NULL,
	"definition" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_connection_tool_pkey" PRIMARY KEY("workspace","id")
);--> statement-breakpoint
CREATE TABLE "wf_credential" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"type" text COLLATE "C" NOT NULL,
	"domains" text COLLATE "C" NOT NULL,
	"ciphertext" text COLLATE "C" NOT NULL,
	"revision" text COLLATE "C" NOT NULL,
	"refresh_leased_until" bigint,
	"updated_at" bigint NOT NULL,
	"updated_by" text COLLATE "C",
	CONSTRAINT "wf_credential_pkey" PRIMARY KEY("workspace","name")
);--> statement-breakpoint
CREATE TABLE "wf_pruned_run" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"root_run_id" text COLLATE "C" NOT NULL,
	"thread_id" text COLLATE "C",
	"subject_id" text COLLATE "C",
	"correlation_id" text COLLATE "C",
	"actor_id" text COLLATE "C"
);--> statement-breakpoint
CREATE TABLE "wf_subscription" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"workflow_id" text COLLATE "C" NOT NULL,
	"trigger_kind" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_subscription_pkey" PRIMARY KEY("workspace","workflow_id")
);--> statement-breakpoint
CREATE TABLE "wf_thread" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"actor_id" text COLLATE "C",
	"subject_id" text COLLATE "C",
	"correlation_id" text COLLATE "C",
	"head_run_id" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL,
	CONSTRAINT "wf_thread_pkey" PRIMARY KEY("workspace","id")
);--> statement-breakpoint
CREATE TABLE "wf_thread_message" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"thread_id" text COLLATE "C" NOT NULL,
	"previous_run_id" text COLLATE "C",
	"depth" bigint NOT NULL,
	"replaces_run_id" text COLLATE "C",
	"message_id" text COLLATE "C",
	"title" text COLLATE "C",
	"partial_read_at" bigint,
	"context_depth" bigint,
	"handoffs" text COLLATE "C",
	"compaction" text COLLATE "C",
	"message" text COLLATE "C"
);--> statement-breakpoint
CREATE TABLE "wf_webhook" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"workflow_id" text COLLATE "C" NOT NULL,
	"token" text COLLATE "C" NOT NULL,
	"token_hash" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_webhook_pkey" PRIMARY KEY("workspace","workflow_id")
);--> statement-breakpoint
DROP INDEX "wf_wait_run";--> statement-breakpoint
ALTER TABLE "wf_run" ADD COLUMN "cancels_gracefully" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_run" ADD COLUMN "replay_index" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_run_step" ADD COLUMN "compensation" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_run_usage" ADD COLUMN "cache_read_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_run_usage" ADD COLUMN "cache_write_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_run_usage" ADD COLUMN "reasoning_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_run_usage" ADD COLUMN "priced_input_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_run_usage" ADD COLUMN "priced_output_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_run_usage" ADD COLUMN "cost_usd" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_tally" ADD COLUMN "cache_read_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_tally" ADD COLUMN "cache_write_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_tally" ADD COLUMN "reasoning_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_tally" ADD COLUMN "priced_input_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_tally" ADD COLUMN "priced_output_tokens" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_tally" ADD COLUMN "cost_usd" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_subscription_kind" ON "wf_subscription" USING btree ("workspace","trigger_kind");--> statement-breakpoint
CREATE INDEX "wf_thread_list" ON "wf_thread" USING btree ("workspace","head_run_id");--> statement-breakpoint
CREATE INDEX "wf_thread_actor" ON "wf_thread" USING btree ("workspace","actor_id","head_run_id");--> statement-breakpoint
CREATE INDEX "wf_thread_message_depth" ON "wf_thread_message" USING btree ("workspace","thread_id","depth");--> statement-breakpoint
CREATE INDEX "wf_thread_message_id" ON "wf_thread_message" USING btree ("workspace","thread_id","message_id") WHERE message_id IS NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX "wf_webhook_token" ON "wf_webhook" USING btree ("workspace","token_hash");--> statement-breakpoint
CREATE INDEX "wf_message_unread" ON "wf_message" USING btree ("run_id","id") WHERE NOT is_read;--> statement-breakpoint
CREATE INDEX "wf_run_thread_queue" ON "wf_run" USING btree ("workspace","thread_id","rowid") WHERE thread_id IS NOT NULL AND finished_at IS NULL;--> statement-breakpoint
CREATE INDEX "wf_wait_run" ON "wf_wait" USING btree ("run_id","settled");--> statement-breakpoint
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
INSERT INTO wf_migration VALUES ('0001_threads_and_compensation');
