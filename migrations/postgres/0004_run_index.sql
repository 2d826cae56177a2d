CREATE TABLE "wf_waiting_sum" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL,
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
	CONSTRAINT "wf_waiting_sum_pkey" PRIMARY KEY("workspace","run_id","facet","detail")
);--> statement-breakpoint
ALTER TABLE "wf_run" ADD COLUMN "has_live_tools" boolean;--> statement-breakpoint
ALTER TABLE "wf_run" ADD COLUMN "summed_epoch" bigint;--> statement-breakpoint
ALTER TABLE "wf_run_block" ADD COLUMN "attributes" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "wf_tally_pending" ADD COLUMN "is_summed" boolean DEFAULT false NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_changed" ON "wf_run" USING btree ("workspace") WHERE summed_epoch <> epoch;--> statement-breakpoint
UPDATE wf_run_block SET is_indexed = FALSE, revision = revision + 1;--> statement-breakpoint
DELETE FROM wf_run_filter;--> statement-breakpoint
INSERT INTO wf_run_sum (workspace, slot, workflow_id, facet, trigger_kind, status, detail, run_count, deleted_count, duration_ms, steps, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, priced_input_tokens, priced_output_tokens, cost_usd)
SELECT workspace, (slot / 100000000 + 2) * 100000000 + slot % 100000000 / 4, workflow_id, facet, trigger_kind, status, detail,
  sum(run_count), sum(deleted_count), sum(duration_ms), sum(steps), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens), sum(reasoning_tokens), sum(priced_input_tokens), sum(priced_output_tokens), sum(cost_usd)
FROM wf_run_sum WHERE slot >= 100000000 GROUP BY 1, 2, 3, 4, 5, 6, 7;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0004_run_index');
