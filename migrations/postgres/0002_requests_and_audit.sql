CREATE TABLE "wf_audit" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"at" bigint NOT NULL,
	"action" text COLLATE "C" NOT NULL,
	"requested_by" text COLLATE "C",
	"reason" text COLLATE "C",
	"details" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_request" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"hash" text COLLATE "C" NOT NULL,
	"attempt_id" text COLLATE "C" NOT NULL,
	"response" text COLLATE "C",
	"created_at" bigint NOT NULL,
	CONSTRAINT "wf_request_pkey" PRIMARY KEY("workspace","hash")
);--> statement-breakpoint
CREATE TABLE "wf_run_block" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"last_id" text COLLATE "C" NOT NULL,
	"after_id" text COLLATE "C" NOT NULL,
	"revision" bigint DEFAULT 0 NOT NULL,
	"is_indexed" boolean DEFAULT false NOT NULL,
	"has_unfinished" boolean DEFAULT false NOT NULL,
	"min_created_at" bigint,
	"max_created_at" bigint,
	CONSTRAINT "wf_run_block_pkey" PRIMARY KEY("workspace","last_id")
);--> statement-breakpoint
CREATE TABLE "wf_run_filter" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"shard" bigint NOT NULL,
	"block_id" text COLLATE "C" NOT NULL,
	"bits" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_run_filter_pkey" PRIMARY KEY("workspace","shard","block_id")
);--> statement-breakpoint
CREATE TABLE "wf_run_sum" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"slot" bigint NOT NULL,
	"workflow_id" text COLLATE "C" NOT NULL,
	"facet" text COLLATE "C" NOT NULL,
	"trigger_kind" text COLLATE "C" NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"detail" text COLLATE "C" NOT NULL,
	"run_count" bigint NOT NULL,
	"deleted_count" bigint NOT NULL,
	"duration_ms" bigint NOT NULL,
	"steps" bigint NOT NULL,
	"input_tokens" bigint NOT NULL,
	"output_tokens" bigint NOT NULL,
	"cache_read_tokens" bigint DEFAULT 0 NOT NULL,
	"cache_write_tokens" bigint DEFAULT 0 NOT NULL,
	"reasoning_tokens" bigint DEFAULT 0 NOT NULL,
	"priced_input_tokens" bigint DEFAULT 0 NOT NULL,
	"priced_output_tokens" bigint DEFAULT 0 NOT NULL,
	"cost_usd" double precision DEFAULT 0 NOT NULL,
	CONSTRAINT "wf_run_sum_pkey" PRIMARY KEY("workspace","slot","workflow_id","facet","trigger_kind","status","detail")
);--> statement-breakpoint
DROP INDEX "wf_feedback_subject";--> statement-breakpoint
ALTER TABLE "wf_agent" ADD COLUMN "paused" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_agent" ADD COLUMN "deleted_slug" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_eval_row" ADD COLUMN "revision" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_feedback" ADD COLUMN "rater_key" text COLLATE "C" DEFAULT '' NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_feedback" ADD COLUMN "note_revision" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_model" ADD COLUMN "price" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_run" ADD COLUMN "cause" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_tally_pending" ADD COLUMN "is_late" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_thread_message" ADD COLUMN "unanswered" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_workflow" ADD COLUMN "paused" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "wf_workflow" ADD COLUMN "deleted_slug" text COLLATE "C";--> statement-breakpoint
CREATE INDEX "wf_audit_run" ON "wf_audit" USING btree ("run_id");--> statement-breakpoint
CREATE INDEX "wf_audit_time" ON "wf_audit" USING btree ("workspace","at","id");--> statement-breakpoint
CREATE INDEX "wf_request_time" ON "wf_request" USING btree ("workspace","created_at");--> statement-breakpoint
CREATE INDEX "wf_run_block_stale" ON "wf_run_block" USING btree ("workspace","last_id") WHERE NOT is_indexed;--> statement-breakpoint
CREATE UNIQUE INDEX "wf_feedback_rater" ON "wf_feedback" USING btree ("workspace","subject_id","rater_key");--> statement-breakpoint
CREATE INDEX "wf_wait_answered" ON "wf_wait" USING btree ("workspace","answered_at","id") WHERE answer IS NOT NULL;--> statement-breakpoint
INSERT INTO wf_run_sum (workspace, slot, workflow_id, facet, trigger_kind, status, detail, run_count, deleted_count, duration_ms, steps, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, priced_input_tokens, priced_output_tokens, cost_usd)
  SELECT workspace, base + hour * 4 / width, scope, facet, '', status, model_id, sum(run_count), sum(run_count), sum(duration_ms), sum(steps), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(reasoning_tokens), sum(priced_input_tokens), sum(priced_output_tokens), sum(cost_usd)
  FROM (SELECT workspace, hour, model_id, facet, status,
      CASE WHEN facet = 'model' THEN 0 WHEN status = 'completed' THEN completed WHEN status = 'failed' THEN failed ELSE cancelled END AS run_count,
      CASE WHEN facet = 'run' AND status = 'completed' THEN duration_ms ELSE 0 END AS duration_ms,
      CASE facet WHEN 'model' THEN steps ELSE 0 END AS steps, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, priced_input_tokens, priced_output_tokens, cost_usd
    FROM (SELECT workspace, hour, model_id, sum(completed) AS completed, sum(failed) AS failed, sum(cancelled) AS cancelled, sum(duration_ms) AS duration_ms, sum(steps) AS steps, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(cache_read_tokens) AS cache_read_tokens, sum(cache_write_tokens) AS cache_write_tokens, sum(reasoning_tokens) AS reasoning_tokens, sum(priced_input_tokens) AS priced_input_tokens, sum(priced_output_tokens) AS priced_output_tokens, sum(cost_usd) AS cost_usd
      FROM (SELECT workspace, hour, model_id, completed, failed, cancelled, duration_ms, steps, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, priced_input_tokens, priced_output_tokens, cost_usd FROM wf_tally
        UNION ALL SELECT workspace, created_at / 3600000, '', CASE WHEN parent_run_id IS NULL AND NOT is_eval AND status = 'completed' THEN -1 ELSE 0 END, CASE WHEN parent_run_id IS NULL AND NOT is_eval AND status = 'failed' THEN -1 ELSE 0 END, CASE WHEN parent_run_id IS NULL AND NOT is_eval AND status = 'cancelled' THEN -1 ELSE 0 END,
          CASE WHEN parent_run_id IS NULL AND NOT is_eval AND status = 'completed' THEN created_at - finished_at ELSE 0 END, -(SELECT count(*) FROM wf_run_step WHERE run_id = run.id), 0, 0, 0, 0, 0, 0, 0, 0
          FROM wf_run AS run WHERE run.id <= (SELECT max(run_id) FROM wf_tally_mark WHERE workspace = run.workspace) AND NOT EXISTS (SELECT 1 FROM wf_tally_pending WHERE run_id = run.id)
        UNION ALL SELECT run.workspace, created_at / 3600000, model_id, 0, 0, 0, 0, 0, -input_tokens, -output_tokens, -cache_read_tokens, -cache_write_tokens, -reasoning_tokens, -priced_input_tokens, -priced_output_tokens, -cost_usd
          FROM wf_run AS run JOIN wf_run_usage AS usage ON usage.run_id = run.id WHERE run.id <= (SELECT max(run_id) FROM wf_tally_mark WHERE workspace = run.workspace) AND NOT EXISTS (SELECT 1 FROM wf_tally_pending WHERE run_id = run.id)) AS terms
      GROUP BY workspace, hour, model_id) AS deleted
    JOIN (SELECT 'run' AS facet, 'completed' AS status UNION ALL SELECT 'run', 'failed' UNION ALL SELECT 'run', 'cancelled' UNION ALL SELECT 'model', 'completed') AS facets
      ON facet = 'model' OR model_id = '') AS cells
  JOIN (SELECT 200000000 AS base, 96 AS width UNION ALL SELECT 100000000, 4 UNION ALL SELECT 0, 1) AS levels ON run_count > 0 OR steps > 0 OR input_tokens + output_tokens > 0
  JOIN (SELECT '*' AS scope UNION ALL SELECT '') AS scopes ON scope = '*' OR width > 1
  GROUP BY workspace, base + hour * 4 / width, scope, facet, status, model_id;--> statement-breakpoint
DELETE FROM wf_tally_mark;--> statement-breakpoint
DELETE FROM wf_tally_pending;--> statement-breakpoint
UPDATE wf_feedback SET rater_key = rater_user_id WHERE rater_user_id IS NOT NULL;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0002_requests_and_audit');
