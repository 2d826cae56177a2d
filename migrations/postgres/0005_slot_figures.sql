CREATE TABLE "wf_slot_figures" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"slot" bigint NOT NULL,
	"revision" bigint DEFAULT 0 NOT NULL,
	"totals" text COLLATE "C",
	"workflows" text COLLATE "C",
	CONSTRAINT "wf_slot_figures_pkey" PRIMARY KEY("workspace","slot")
);--> statement-breakpoint
CREATE INDEX "wf_slot_figures_stale" ON "wf_slot_figures" USING btree ("workspace","slot") WHERE totals IS NULL;--> statement-breakpoint
CREATE INDEX "wf_run_block_time" ON "wf_run_block" USING btree ("workspace","max_created_at","min_created_at","last_id");--> statement-breakpoint
TRUNCATE "wf_run_filter";--> statement-breakpoint
ALTER TABLE "wf_run_filter" DROP CONSTRAINT "wf_run_filter_pkey";
--> statement-breakpoint
ALTER TABLE "wf_run_filter" ADD CONSTRAINT "wf_run_filter_pkey" PRIMARY KEY("workspace","shard","block_id","bits");--> statement-breakpoint
UPDATE wf_run_block SET is_indexed = FALSE, revision = revision + 1;--> statement-breakpoint
INSERT INTO wf_slot_figures (workspace, slot) SELECT DISTINCT workspace, slot FROM wf_run_sum;--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0005_slot_figures');
