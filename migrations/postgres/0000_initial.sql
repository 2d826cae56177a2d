CREATE TABLE "wf_agent" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"slug" text COLLATE "C" NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"description" text COLLATE "C",
	"icon" text COLLATE "C",
	"color" text COLLATE "C",
	"hidden" boolean DEFAULT false NOT NULL,
	"archived" boolean DEFAULT false NOT NULL,
	"defined_in_code" boolean DEFAULT false NOT NULL,
	"created_by" text COLLATE "C",
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_agent_draft" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"agent_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"revision" bigint NOT NULL,
	"base_version_id" text COLLATE "C" NOT NULL,
	"last_edited_by" text COLLATE "C",
	"updated_at" bigint NOT NULL,
	"config" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_agent_version" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"agent_id" text COLLATE "C" NOT NULL,
	"version_number" bigint NOT NULL,
	"change_note" text COLLATE "C",
	"ai_summary_short" text COLLATE "C",
	"ai_summary_long" text COLLATE "C",
	"published_by" text COLLATE "C",
	"published_at" bigint NOT NULL,
	"config" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_api_key" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"hash" text COLLATE "C" NOT NULL,
	"hint" text COLLATE "C" NOT NULL,
	"scopes" text COLLATE "C" NOT NULL,
	"created_at" bigint NOT NULL,
	"revoked_at" bigint,
	CONSTRAINT "wf_api_key_hash_unique" UNIQUE("hash")
);--> statement-breakpoint
CREATE TABLE "wf_blob_deletion" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"key_prefix" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_blob_deletion_pkey" PRIMARY KEY("workspace","key_prefix")
);--> statement-breakpoint
CREATE TABLE "wf_budget" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"tokens" bigint NOT NULL,
	"cost_usd" double precision NOT NULL,
	CONSTRAINT "wf_budget_pkey" PRIMARY KEY("workspace","id")
);--> statement-breakpoint
CREATE TABLE "wf_callback" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"queue" text COLLATE "C" NOT NULL,
	"callback" text COLLATE "C" NOT NULL,
	"attempts" bigint DEFAULT 0 NOT NULL,
	"due_at" bigint NOT NULL,
	"error" text COLLATE "C",
	"owner" text COLLATE "C"
);--> statement-breakpoint
CREATE TABLE "wf_eval_result" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"eval_run_id" text COLLATE "C" NOT NULL,
	"row_id" text COLLATE "C" NOT NULL,
	"row_name" text COLLATE "C" NOT NULL,
	"set_id" text COLLATE "C" NOT NULL,
	"model_id" text COLLATE "C" NOT NULL,
	"prompt_label" text COLLATE "C" NOT NULL,
	"attempt" bigint NOT NULL,
	"wf_run_id" text COLLATE "C",
	"status" text COLLATE "C" NOT NULL,
	"score" double precision,
	"duration_ms" bigint,
	"usage" text COLLATE "C" NOT NULL,
	"error" text COLLATE "C",
	"check_results" text COLLATE "C" NOT NULL,
	"prompt_body" text COLLATE "C"
);--> statement-breakpoint
CREATE TABLE "wf_eval_row" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"set_id" text COLLATE "C" NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"description" text COLLATE "C",
	"sort_order" bigint NOT NULL,
	"updated_at" bigint NOT NULL,
	"input" text COLLATE "C" NOT NULL,
	"tools" text COLLATE "C" NOT NULL,
	"checks" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_eval_run" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"set_ids" text COLLATE "C" NOT NULL,
	"label" text COLLATE "C",
	"is_manual" boolean NOT NULL,
	"total" bigint NOT NULL,
	"created_by" text COLLATE "C",
	"started_at" bigint NOT NULL,
	"finished_at" bigint
);--> statement-breakpoint
CREATE TABLE "wf_eval_set" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"slug" text COLLATE "C" NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"description" text COLLATE "C",
	"target_kind" text COLLATE "C" NOT NULL,
	"target_id" text COLLATE "C" NOT NULL,
	"target_version" bigint,
	"trigger_kind" text COLLATE "C" NOT NULL,
	"archived" boolean DEFAULT false NOT NULL,
	"created_by" text COLLATE "C",
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_feedback" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"subject_id" text COLLATE "C" NOT NULL,
	"correlation_id" text COLLATE "C",
	"run_id" text COLLATE "C",
	"rating" text COLLATE "C" NOT NULL,
	"note" text COLLATE "C",
	"internal_note" text COLLATE "C",
	"body" text COLLATE "C",
	"subject_title" text COLLATE "C",
	"subject_url" text COLLATE "C",
	"rater_user_id" text COLLATE "C",
	"rater_label" text COLLATE "C",
	"correlation_label" text COLLATE "C",
	"ack_at" bigint,
	"ack_by_user_id" text COLLATE "C",
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_guard" (
	"refused" bigint,
	CONSTRAINT "wf_guard_refused" CHECK (FALSE)
);--> statement-breakpoint
CREATE TABLE "wf_message" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" bigint PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY (sequence name "wf_message_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1),
	"run_id" text COLLATE "C" NOT NULL,
	"address" text COLLATE "C" NOT NULL,
	"dedupe_key" text COLLATE "C",
	"is_read" boolean DEFAULT false NOT NULL,
	"sent_at" bigint NOT NULL,
	"payload" text COLLATE "C"
);--> statement-breakpoint
CREATE TABLE "wf_migration" (
	"name" text COLLATE "C" PRIMARY KEY NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_model" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"provider_id" text COLLATE "C",
	"enabled" boolean,
	"entry" text COLLATE "C",
	"updated_at" bigint NOT NULL,
	CONSTRAINT "wf_model_pkey" PRIMARY KEY("workspace","id")
);--> statement-breakpoint
CREATE TABLE "wf_model_provider" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"last_refreshed_at" bigint NOT NULL,
	CONSTRAINT "wf_model_provider_pkey" PRIMARY KEY("workspace","id")
);--> statement-breakpoint
CREATE TABLE "wf_run" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"epoch" bigint NOT NULL,
	"owner" text COLLATE "C",
	"due_at" bigint,
	"queue" text COLLATE "C" NOT NULL,
	"needs" text COLLATE "C" NOT NULL,
	"recoveries" bigint DEFAULT 0 NOT NULL,
	"gate" text COLLATE "C",
	"concurrency_key" text COLLATE "C",
	"concurrency_limit" bigint,
	"thread_id" text COLLATE "C",
	"workflow_id" text COLLATE "C",
	"workflow_version_id" text COLLATE "C",
	"graph_hash" text COLLATE "C" NOT NULL,
	"manifest_hash" text COLLATE "C",
	"trigger_kind" text COLLATE "C" NOT NULL,
	"subject_id" text COLLATE "C",
	"correlation_id" text COLLATE "C",
	"actor_id" text COLLATE "C",
	"trace_id" text COLLATE "C",
	"label" text COLLATE "C",
	"is_eval" boolean NOT NULL,
	"is_trial" boolean DEFAULT false NOT NULL,
	"idempotency_key" text COLLATE "C",
	"key_prefix" text COLLATE "C" NOT NULL,
	"root_run_id" text COLLATE "C" NOT NULL,
	"parent_run_id" text COLLATE "C",
	"source_run_id" text COLLATE "C",
	"cloudflare_run_id" text COLLATE "C",
	"created_at" bigint NOT NULL,
	"started_at" bigint,
	"finished_at" bigint,
	"failed_items" bigint DEFAULT 0 NOT NULL,
	"output_node_id" text COLLATE "C",
	"error" text COLLATE "C",
	"failure" text COLLATE "C",
	"settings" text COLLATE "C" NOT NULL,
	"input" text COLLATE "C",
	"output" text COLLATE "C",
	"rowid" bigint GENERATED BY DEFAULT AS IDENTITY (sequence name "wf_run_rowid_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1)
);--> statement-breakpoint
CREATE TABLE "wf_run_entry" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"cursor" bigint NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"attempts" bigint NOT NULL,
	"at" bigint NOT NULL,
	"subject" text COLLATE "C",
	"failure" text COLLATE "C",
	"output" text COLLATE "C",
	CONSTRAINT "wf_run_entry_pkey" PRIMARY KEY("run_id","cursor")
);--> statement-breakpoint
CREATE TABLE "wf_run_log" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"cursor" bigint NOT NULL,
	"events" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_run_log_pkey" PRIMARY KEY("run_id","cursor")
);--> statement-breakpoint
CREATE TABLE "wf_run_spend" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"budget_id" text COLLATE "C" NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"epoch" bigint NOT NULL,
	"tokens" bigint NOT NULL,
	"cost_usd" double precision NOT NULL,
	"settled" boolean NOT NULL,
	"month" text COLLATE "C",
	"reserved_at" bigint
);--> statement-breakpoint
CREATE TABLE "wf_run_step" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"path" text COLLATE "C" NOT NULL,
	"cursor" bigint,
	"node_id" text COLLATE "C" NOT NULL,
	"node_kind" text COLLATE "C" NOT NULL,
	"parent_node_id" text COLLATE "C",
	"item_index" bigint,
	"sequence" bigint NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"announced" boolean NOT NULL,
	"attempts" bigint,
	"started_at" bigint NOT NULL,
	"finished_at" bigint,
	"via" text COLLATE "C",
	"error" text COLLATE "C",
	"branch_result" text COLLATE "C",
	"failure" text COLLATE "C",
	"meta" text COLLATE "C",
	"output" text COLLATE "C",
	CONSTRAINT "wf_run_step_pkey" PRIMARY KEY("run_id","path")
);--> statement-breakpoint
CREATE TABLE "wf_run_usage" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"model_id" text COLLATE "C" NOT NULL,
	"input_tokens" bigint NOT NULL,
	"output_tokens" bigint NOT NULL,
	CONSTRAINT "wf_run_usage_pkey" PRIMARY KEY("run_id","model_id")
);--> statement-breakpoint
CREATE TABLE "wf_schedule" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"workflow_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"cron" text COLLATE "C" NOT NULL,
	"timezone" text COLLATE "C" NOT NULL,
	"overlap" boolean DEFAULT false NOT NULL,
	"next_at" bigint NOT NULL,
	"last_run_id" text COLLATE "C"
);--> statement-breakpoint
CREATE TABLE "wf_snapshot" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"hash" text COLLATE "C" NOT NULL,
	"content" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_snapshot_pkey" PRIMARY KEY("workspace","hash")
);--> statement-breakpoint
CREATE TABLE "wf_staged_value" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"created_at" bigint NOT NULL,
	"content" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_tally" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"hour" bigint NOT NULL,
	"model_id" text COLLATE "C" NOT NULL,
	"runs" bigint NOT NULL,
	"completed" bigint NOT NULL,
	"failed" bigint NOT NULL,
	"cancelled" bigint NOT NULL,
	"duration_ms" bigint NOT NULL,
	"steps" bigint NOT NULL,
	"input_tokens" bigint NOT NULL,
	"output_tokens" bigint NOT NULL,
	CONSTRAINT "wf_tally_pkey" PRIMARY KEY("workspace","hour","model_id")
);--> statement-breakpoint
CREATE TABLE "wf_tally_mark" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	CONSTRAINT "wf_tally_mark_pkey" PRIMARY KEY("workspace","run_id")
);--> statement-breakpoint
CREATE TABLE "wf_tally_pending" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"is_ended" boolean DEFAULT false NOT NULL,
	CONSTRAINT "wf_tally_pending_pkey" PRIMARY KEY("workspace","run_id")
);--> statement-breakpoint
CREATE TABLE "wf_wait" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"run_id" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"settled" boolean DEFAULT false NOT NULL,
	"deadline" bigint,
	"created_at" bigint NOT NULL,
	"answered_at" bigint,
	"request" text COLLATE "C" NOT NULL,
	"answer" text COLLATE "C",
	"evidence" text COLLATE "C",
	"rowid" bigint GENERATED BY DEFAULT AS IDENTITY (sequence name "wf_wait_rowid_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1)
);--> statement-breakpoint
CREATE TABLE "wf_workflow" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"slug" text COLLATE "C" NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"description" text COLLATE "C",
	"icon" text COLLATE "C",
	"color" text COLLATE "C",
	"hidden" boolean DEFAULT false NOT NULL,
	"archived" boolean DEFAULT false NOT NULL,
	"defined_in_code" boolean DEFAULT false NOT NULL,
	"created_by" text COLLATE "C",
	"created_at" bigint NOT NULL,
	"updated_at" bigint NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_workflow_assignment" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"trigger_kind" text COLLATE "C" NOT NULL,
	"workflow_id" text COLLATE "C" NOT NULL,
	"assigned_by" text COLLATE "C",
	"assigned_at" bigint NOT NULL,
	CONSTRAINT "wf_workflow_assignment_pkey" PRIMARY KEY("workspace","trigger_kind")
);--> statement-breakpoint
CREATE TABLE "wf_workflow_draft" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"workflow_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"revision" bigint NOT NULL,
	"base_version_id" text COLLATE "C" NOT NULL,
	"last_edited_by" text COLLATE "C",
	"updated_at" bigint NOT NULL,
	"graph" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_workflow_version" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"workflow_id" text COLLATE "C" NOT NULL,
	"version_number" bigint NOT NULL,
	"change_note" text COLLATE "C",
	"ai_summary_short" text COLLATE "C",
	"ai_summary_long" text COLLATE "C",
	"published_by" text COLLATE "C",
	"published_at" bigint NOT NULL,
	"graph" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE TABLE "wf_workspace" (
	"workspace" text COLLATE "C" DEFAULT '' NOT NULL,
	"max_concurrent_runs" bigint,
	"max_cost_usd_per_month" double precision,
	CONSTRAINT "wf_workspace_pkey" PRIMARY KEY("workspace")
);--> statement-breakpoint
CREATE TABLE "wf_blob" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"content" text COLLATE "C" NOT NULL
);--> statement-breakpoint
CREATE UNIQUE INDEX "wf_agent_slug" ON "wf_agent" USING btree ("workspace","slug");--> statement-breakpoint
CREATE UNIQUE INDEX "wf_agent_version_number" ON "wf_agent_version" USING btree ("agent_id","version_number");--> statement-breakpoint
CREATE INDEX "wf_api_key_list" ON "wf_api_key" USING btree ("workspace","id");--> statement-breakpoint
CREATE INDEX "wf_callback_due" ON "wf_callback" USING btree ("queue","due_at");--> statement-breakpoint
CREATE INDEX "wf_callback_owner" ON "wf_callback" USING btree ("owner") WHERE owner IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_eval_result_run" ON "wf_eval_result" USING btree ("workspace","wf_run_id");--> statement-breakpoint
CREATE UNIQUE INDEX "wf_eval_result_cell" ON "wf_eval_result" USING btree ("eval_run_id","row_id","model_id","prompt_label","attempt");--> statement-breakpoint
CREATE INDEX "wf_eval_row_set" ON "wf_eval_row" USING btree ("set_id","sort_order");--> statement-breakpoint
CREATE INDEX "wf_eval_run_list" ON "wf_eval_run" USING btree ("workspace","id");--> statement-breakpoint
CREATE UNIQUE INDEX "wf_eval_set_slug" ON "wf_eval_set" USING btree ("workspace","slug");--> statement-breakpoint
CREATE INDEX "wf_feedback_time" ON "wf_feedback" USING btree ("workspace","created_at","rating");--> statement-breakpoint
CREATE INDEX "wf_feedback_run" ON "wf_feedback" USING btree ("workspace","run_id");--> statement-breakpoint
CREATE UNIQUE INDEX "wf_feedback_subject" ON "wf_feedback" USING btree ("workspace","subject_id");--> statement-breakpoint
CREATE INDEX "wf_message_run" ON "wf_message" USING btree ("run_id","id");--> statement-breakpoint
CREATE UNIQUE INDEX "wf_message_dedupe" ON "wf_message" USING btree ("run_id","address","dedupe_key") WHERE dedupe_key IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_list" ON "wf_run" USING btree ("workspace","id");--> statement-breakpoint
CREATE INDEX "wf_run_due" ON "wf_run" USING btree ("queue","due_at") WHERE due_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_due_by_workspace" ON "wf_run" USING btree ("queue","workspace","due_at") WHERE due_at IS NOT NULL;--> statement-breakpoint
CREATE UNIQUE INDEX "wf_run_idempotency" ON "wf_run" USING btree ("workspace","idempotency_key","is_trial") WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_children" ON "wf_run" USING btree ("parent_run_id") WHERE parent_run_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_source" ON "wf_run" USING btree ("source_run_id") WHERE source_run_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_child_keys" ON "wf_run" USING btree ("key_prefix") WHERE root_run_id <> id;--> statement-breakpoint
CREATE INDEX "wf_run_workflow" ON "wf_run" USING btree ("workflow_id","id") WHERE workflow_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_subject" ON "wf_run" USING btree ("workspace","subject_id") WHERE subject_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_correlation" ON "wf_run" USING btree ("workspace","correlation_id") WHERE correlation_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_actor" ON "wf_run" USING btree ("workspace","actor_id") WHERE actor_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_unfinished" ON "wf_run" USING btree ("queue") WHERE coalesce(finished_at, 0) = 0;--> statement-breakpoint
CREATE INDEX "wf_run_thread" ON "wf_run" USING btree ("workspace","thread_id","rowid") WHERE thread_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_admitted" ON "wf_run" USING btree ("workspace","concurrency_key") WHERE owner IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_gated" ON "wf_run" USING btree ("workspace","concurrency_key","rowid") WHERE gate = 'key';--> statement-breakpoint
CREATE INDEX "wf_run_backlog" ON "wf_run" USING btree ("workspace","rowid") WHERE gate = 'workspace';--> statement-breakpoint
CREATE INDEX "wf_run_spend_budget" ON "wf_run_spend" USING btree ("budget_id");--> statement-breakpoint
CREATE INDEX "wf_run_spend_month" ON "wf_run_spend" USING btree ("workspace","reserved_at") WHERE month IS NOT NULL;--> statement-breakpoint
CREATE INDEX "wf_run_step_cursor" ON "wf_run_step" USING btree ("run_id","cursor");--> statement-breakpoint
CREATE INDEX "wf_schedule_next" ON "wf_schedule" USING btree ("next_at");--> statement-breakpoint
CREATE INDEX "wf_wait_run" ON "wf_wait" USING btree ("run_id");--> statement-breakpoint
CREATE INDEX "wf_wait_open" ON "wf_wait" USING btree ("workspace","kind","id") WHERE status = 'open';--> statement-breakpoint
CREATE INDEX "wf_wait_kind" ON "wf_wait" USING btree ("workspace","kind","id") WHERE status <> 'held';--> statement-breakpoint
CREATE UNIQUE INDEX "wf_workflow_slug" ON "wf_workflow" USING btree ("workspace","slug");--> statement-breakpoint
CREATE UNIQUE INDEX "wf_workflow_version_number" ON "wf_workflow_version" USING btree ("workflow_id","version_number");--> statement-breakpoint
INSERT INTO wf_migration VALUES ('0000_initial');
