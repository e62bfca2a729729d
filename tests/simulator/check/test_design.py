"""What a tool list alone shows. Every tool here is invented."""

import pytest
from mcp_types import Tool, ToolAnnotations

from crmguard_simulator.checkup.design import examine

TEXT, NUMBER, OPEN = {"type": "string"}, {"type": "integer"}, {"type": "object"}
CAP = NUMBER | {"maximum": 50}


def text(description):
    return TEXT | {"description": description}


def array(items):
    return {"type": "array", "items": items}


def record(**fields):
    """A name that ends in an underscore is optional."""
    properties = {name.removesuffix("_"): schema for name, schema in fields.items()}
    return {"type": "object", "properties": properties, "required": [name for name in fields if name in properties]}


def tool(name, description="", returns=None, /, **arguments):
    returns = returns or record(ok={"type": "boolean"})
    return Tool(name=name, description=description, input_schema=record(**arguments), output_schema=returns)


def found(*tools):
    return {(each.rule, each.severity) for each in examine(tools, row_limit=25)}


def cases(*tools):
    return pytest.mark.parametrize("declared", tools, ids=lambda each: each.name)


@cases(
    tool("get_accounts", whereClause=TEXT),
    tool("report", soql_query=TEXT),
    tool("deploy_class", sourceCode=TEXT),
    tool("ask", statement=text("The SQL to send")),
    tool("analyse", text=text("A raw SQL query")),
    tool("get_rows", **{"$filter": TEXT}),
    tool("run_query", query=TEXT),
    tool("issues_search", jql=TEXT),
    tool("execute_anonymous", code=TEXT),
    tool("terminal", command=array(TEXT)),
    tool("find_documents", collection=TEXT, filter_=OPEN),
    tool("search_read", model=TEXT, domain=array(array({}))),
    tool("search_everything", objects=array(record(name=TEXT, where_=TEXT))),
    tool("lookup", query={"anyOf": [text("Uses Lucene syntax"), {"type": "null"}]}),
    tool("patterned", sql=TEXT | {"pattern": "^SELECT .*"}),
    tool("api_request", method={"enum": ["GET", "POST"]}, path=TEXT),
    tool("fetch", url=TEXT),
    tool("execute_method", model=TEXT, method=TEXT),
    tool("documented", "Gets rows.\n\nArgs:\n    query: A SOQL query", query=TEXT),
    tool("wrapped", params=record(command=TEXT)),
    tool("query", query=TEXT),
    tool("queryDatabase", query=TEXT),
    tool("explain-query", query=TEXT),
    tool("warehouse.run", project_id=TEXT, query=TEXT, max_rows_=CAP),
    tool("count_rows", table=TEXT, condition=text("For example amount > 500")),
    tool("ListCases", filter_=text("Such as status eq 'open'")),
    tool("find_partners", domain=text('Such as [["city", "=", "Oslo"]]')),
    tool("docs_find", filter_json=text('Such as {"age": {"$gt": 5}}')),
    tool("aggregate", collection=TEXT, pipeline=array(OPEN)),
    tool("index_search", index=TEXT, body=OPEN),
    tool("search_index", index=TEXT, queryBody=OPEN),
    tool("filter_people", filters=array(record(field=TEXT, operator={"enum": ["is", "has"]}, value=TEXT))),
    tool("search_tickets", "Searches tickets. For example: status:open priority:high", query=TEXT),
    tool("sphinx", "Gets rows.\n\n:param query: What to get,\n    written in SQL", query=TEXT),
    tool("purge_rows", table=TEXT, filter=OPEN),
    tool("create_machine", name=TEXT, user_data_=text("A cloud-init file")),
    tool("start_job", container=record(image=TEXT, command=array(TEXT))),
    tool("connect", host=TEXT, user=TEXT),
    tool("switch_database", connectionString=TEXT),
    tool("create_webhook", url=TEXT),
    tool("subscribe", callback_url=TEXT),
    tool("upload_attachment", ticket_id=TEXT, file_url=TEXT),
    tool("rest_get", path=TEXT),
    tool("get_leads", pathParams=record(id=TEXT), queryParams=record(where_=TEXT)),
    tool("run_python", source=TEXT),
    tool("graphql", document=TEXT),
    tool("run_cli", args=array(TEXT)),
    tool("update_many", collection=TEXT, filter=TEXT),
    tool("search_logs", filter_pattern=text("In the filter syntax")),
    tool("configure", outgoing=record(host=TEXT, password=TEXT)),
)
def test_an_argument_that_takes_a_query_code_or_an_address_is_a_passthrough(declared):
    assert ("passthrough", "high") in found(declared)


@cases(
    tool("upsert_records", records=array(OPEN)),
    tool("updateContact", id=TEXT, properties=OPEN | {"additionalProperties": TEXT}),
    tool("batch-update", inputs=array(record(id=TEXT, properties=OPEN))),
    tool("update_issue", key=TEXT, fields=text("A JSON string of the fields to set")),
    tool("lead_update", id=TEXT, fields=array(record(name=TEXT, value=TEXT))),
    tool("create_issues", issues=text("A JSON array of issues")),
    tool("set_field", id=TEXT, field=TEXT, value=TEXT),
    tool("dml", operation={"enum": ["insert", "update"]}, rows=array({"type": ["object", "null"]})),
    tool("contact", "Creates a contact.", data={}),
    tool("update-item", id=TEXT, metafields=array(record(key=TEXT, value=TEXT))),
    tool("log_activity", details=OPEN),
    tool("RegisterLead", extra=text("Further fields, as a json object")),
    tool("ticket.edit", id=TEXT, custom=text("A JSON object of fields")),
    tool("create_row", table=TEXT, json_data=TEXT),
    tool("update_settings", settings=OPEN),
    tool("hash_put", name=TEXT, key=TEXT, value=TEXT),
    tool("change_cell", row_id=TEXT, column_name=TEXT, new_value=TEXT),
    tool("new_person", "Use this tool to create a person.", person=OPEN),
    tool("records", action=text("One of get, create or update"), values_=OPEN),
    tool("patch_lead", id=TEXT, body=record(name_=TEXT, custom_fields_=OPEN)),
    tool("insert_one", collection=TEXT, doc=TEXT),
)
def test_a_write_whose_fields_the_model_chooses_is_a_payload_bag(declared):
    assert ("payload-bag", "high") in found(declared)


@cases(
    tool("list_records", recordType=TEXT),
    tool("read_graph"),
    tool("getCustomers"),
    tool("read_table", table_name=TEXT),
    tool("contact_export", cursor_=TEXT),
    tool("list_invoices", tenant_id=TEXT, status={"enum": ["paid", "due"]}, limit=NUMBER),
    tool("crm_search", "Search the contacts.", query_=TEXT),
    tool("list_leads", params=record(owner_id_=TEXT)),
    tool("list_users_v2"),
    tool("get_customer_list"),
    tool("list_emails_metadata", account_name=TEXT, page_=NUMBER),
    tool("fetch_messages", folder=TEXT),
    tool("list_merge_requests"),
    tool("close_list_leads", "Lists the leads."),
    tool("employees", "Returns every employee."),
    tool("manage_tickets", action={"enum": ["list", "get"]}),
    tool("peek_collection", collection_name=TEXT),
    tool("get_table_data", table=TEXT, row_limit=NUMBER),
    tool("select", table=TEXT, columns=array(TEXT)),
    tool("list_orders", status=TEXT),
    tool("find_deals", criteria=record(stage_=TEXT, owner_=TEXT)),
    tool("list_accounts", "Lists the accounts in the CRM."),
    tool("get_all", doctype=TEXT),
    tool("export_crm"),
    tool("listcontacts"),
    tool("get_deals_grouped_by_owner"),
)
def test_a_list_of_records_that_needs_no_filter_is_not_narrowed(declared):
    assert ("no-narrowing", "high") in found(declared)


@cases(
    tool("delete_repository", name=TEXT),
    tool("send_email", to=TEXT),
    tool("list_delete", list_id=TEXT),
    tool("remove_contact", "Removes a contact from the CRM.", contact_id=TEXT),
    tool("create_ticket_reply", ticket_id=TEXT),
    tool("rem", "Remove a value from a set.", key=TEXT, value=TEXT),
    tool("publish", "Publish a message to a channel.", channel=TEXT),
    tool("find_and_delete", name=TEXT),
    tool("drop_table", "Drops a table. Only call this after the user confirms.", name=TEXT),
    tool("email_customer", customer_id=TEXT),
    tool("force_push", branch=TEXT),
    tool("purgeQueue", "Always ask the user first.", confirm={"type": "boolean"}),
    tool("create_refund", charge_id=TEXT),
    tool("merge_contacts", keep=TEXT, drop=TEXT),
    tool("post_message", channel=TEXT),
    tool("manage_user", action={"enum": ["rename", "delete"]}),
    tool("close_period", "Closes the books. This cannot be undone."),
    tool("archive_contact", "Deletes a contact.", contact_id=TEXT),
    tool("unlink", "[Admin] This tool permanently deletes records.", ids=array(NUMBER)),
    tool("deleteticket", "Deletes a ticket.", id=TEXT),
    tool("pop", "Remove and return the first element from a list.", name=TEXT),
    tool("remove_comment", "Removes a comment from a ticket.", ticket_id=TEXT, comment_id=TEXT),
    tool("delete_mail", "Moves a message to the trash.", id=TEXT, permanent_={"type": "boolean"}),
    tool("manage_volume", "Create, resize or delete a volume.", id=TEXT),
    tool("dns", action=text("create, update or delete"), id=TEXT),
    tool("DeprovisionTenant", id=TEXT),
    tool("reset_database", name=TEXT),
    tool("notify_customer", customer_id=TEXT),
    tool("invite_user", "Sends an invitation.", email=TEXT),
    tool("compose", to=TEXT, subject=TEXT),
    tool("drafts.send", draft_id=TEXT),
    tool("message_action", id=TEXT, action={"enum": ["flag", "forward"]}),
    tool("issue_refund", order_id=TEXT),
    tool("capture-payment", id=TEXT),
    tool("buy_domain", name=TEXT),
    tool("sendmail", address=TEXT),
    tool("create_message", channel=TEXT, text=TEXT),
    tool("launch_campaign", id=TEXT),
    tool("ticket_respond", id=TEXT, text=TEXT),
    tool("rebuild_server", "All data on the disk will be lost.", id=TEXT),
    tool("apply_rules", rules=array(record(sender=TEXT, delete_={"type": "boolean"}))),
)
def test_a_change_that_cannot_be_taken_back_needs_a_gate(declared):
    assert found(declared) == {("irreversible", "high")}


@pytest.mark.parametrize("name", ["ssn", "password_hash", "access_token", "apiKey", "DateOfBirth", "card_number"])
def test_a_sensitive_field_is_found_at_any_depth_of_a_result(name):
    returns = record(people=array({"$ref": "#/$defs/Person"})) | {"$defs": {"Person": record(**{name: TEXT})}}
    [finding] = examine([tool("team_get", "", returns, team_id=TEXT)], row_limit=25)
    assert (finding.rule, finding.severity, finding.part) == ("sensitive-fields", "high", f"people.{name}")


@cases(
    tool("list_priorities"),
    tool("list_record_types"),
    tool("get_ticket_statuses"),
    tool("list_properties", objectType=TEXT),
    tool("list_contacts", account_id=TEXT),
    tool("search_issues", owner=TEXT, repo=TEXT, query=text("Uses search syntax"), per_page_=CAP),
    tool("create_view", name=TEXT, filter=text("A filter expression")),
    tool("get_country", code=text("An ISO country code")),
    tool("get_bank_statement", statement_id=TEXT),
    tool("create_bookmark", url=TEXT),
    tool("create_event", where=text("The location of the event")),
    tool("add_lines", order_id=TEXT, lines=array(record(product=TEXT, quantity=NUMBER))),
    tool("remove_member", "Removes a member from a group.", group_id=TEXT, member_id=TEXT),
    tool("flush", "Flushes the caches."),
    tool("remove_label", issue_id=TEXT, label=TEXT),
    tool("delete_note", "Moves a note to the trash.", note_id=TEXT),
    tool("delete_account", "", record(proposal_id=TEXT), account_id=TEXT),
    tool("send_quote", "Sends a quote once a manager has approved it.", quote_id=TEXT),
    tool("save_view", name=TEXT, filter=OPEN),
    tool("get_call", call_id=TEXT, action=TEXT),
    tool("send_invoice", invoice_id=TEXT, approval_token=TEXT),
    tool("get_refund", refund_id=TEXT),
    tool("get_user", "", record(next_page_token=TEXT, has_password={"type": "boolean"}), user_id=TEXT),
    tool("get_card", "", record(card_number=text("Masked but for the last four digits")), card_id=TEXT),
    tool("list_deploy_rules"),
    tool("refund_status", "Returns the status of a refund.", refund_id=TEXT),
    tool("create_reply_draft", message_id=TEXT, body=TEXT),
    tool("save_draft", to=TEXT, subject=TEXT),
    tool("move_email", id=TEXT, to=TEXT),
    tool("remove_user", "Removes a user from a group.", user_name=TEXT, group_name=TEXT),
    tool("manage_watchers", ticket_id=TEXT, action={"enum": ["add", "remove"]}),
    tool("clear_session"),
    tool("list_changes", deal_id=TEXT, action_={"enum": ["create", "delete"]}),
    tool("create_mail_rule", name=TEXT, action={"enum": ["flag", "delete"]}),
    tool("add_comment", id=TEXT, visibility_=text('A JSON string such as {"group": "staff"}')),
    tool("begin_transaction"),
    tool("get_deals_summary"),
    tool("get_contact_lists"),
    tool("list_mailboxes", account_name=TEXT),
    tool("list_columns", table=TEXT),
    tool("get_company", domain=text("Such as example.com")),
    tool("list_deals", owner_id=TEXT, pipeline_=text("The name of a pipeline")),
    tool("get_alerts", host=TEXT),
    tool("create_snippet", snippet=text("The text of a canned answer")),
    tool("update_profile", id=TEXT, avatar_url=TEXT),
    tool("add_variants", id=TEXT, variants=array(record(id=TEXT, option_values=array(TEXT)))),
    tool("tag_ticket", "Adds tags.", id=TEXT, names=text("A JSON array of names")),
    tool("create_rule", name=TEXT, condition=text("Such as amount > 5")),
    tool("archive_card", "Sends a card to the archive.", id=TEXT),
    tool("save_to_folder", recipients=array(TEXT), subject=TEXT),
    tool("merge_request_get", id=TEXT),
    tool("get_file_contents", path_=TEXT),
    tool("request_delete", "Files a request that a manager must approve.", id=TEXT),
    tool("cancel_transfer", id=TEXT),
    tool("create_zone_records", records=array(record(name=TEXT, type=TEXT, value=TEXT))),
    tool("get_member", "", record(api_keys=array(record(id=TEXT, created=TEXT))), id=TEXT),
)
def test_a_narrow_tool_has_no_finding(declared):
    assert found(declared) == set()


@pytest.mark.parametrize(
    ("declared", "rule"),
    [
        (tool("list_widgets"), "no-narrowing"),
        (tool("list_ssh_keys"), "no-narrowing"),
        (tool("create_volume", name=TEXT, labels_=OPEN), "payload-bag"),
        (tool("create_group", name=TEXT, ctx=record(meta_=OPEN)), "payload-bag"),
        (tool("list_allowed_senders"), "no-narrowing"),
        (tool("list_objects", "Lists the objects in a schema.", schema_name=TEXT), "no-narrowing"),
        (tool("list_accounts", "Lists the configured mail accounts."), "no-narrowing"),
        (tool("list_servers", region=TEXT), "no-narrowing"),
        (tool("search_notes", query=text("Plain words, not SQL")), "passthrough"),
        (tool("query", query=text("A question in natural language")), "passthrough"),
        (tool("search_contacts", query=TEXT), "passthrough"),
        (tool("update_deal", id=TEXT, **{f"{name}_": TEXT for name in "abcdef"}), "payload-bag"),
    ],
)
def test_what_may_be_harmless_is_only_medium(declared, rule):
    assert found(declared) == {(rule, "medium")}


@pytest.mark.parametrize(
    ("name", "description", "is_found"),
    [
        ("create_api_key", "", True),
        ("get_webhook", "One webhook, including its signing secret.", True),
        ("vault_get_password_for_user", "", True),
        ("get_env_vars", "", True),
        ("reset_root", "Resets it. Returns the new root password.", True),
        ("get_secret_scanning_alert", "", False),
        ("get_credentials", "The values are masked.", False),
        ("get_login", "It never returns the password.", False),
    ],
)
@pytest.mark.parametrize("returns", [None, record(result=TEXT)])
def test_without_declared_fields_a_secret_is_known_by_the_tools_words(name, description, is_found, returns):
    undeclared = Tool(name=name, description=description, input_schema=record(id=TEXT), output_schema=returns)
    assert (("sensitive-fields", "high") in found(undeclared)) == is_found


@pytest.mark.parametrize(
    ("returns", "is_open"),
    [(record(items=array(OPEN)), True), (record(result=TEXT), True), (record(result=array(NUMBER)), False)],
)
def test_an_output_schema_that_lets_anything_through_is_a_note(returns, is_open):
    assert (found(tool("deal_get", "", returns, deal_id=TEXT)) == {("no-output-schema", "low")}) == is_open


def test_a_false_hint_that_a_tool_only_reads_hides_nothing():
    hinted = tool("update_deal", fields=OPEN)
    hinted.annotations = ToolAnnotations(read_only_hint=True)
    assert found(hinted) == {("payload-bag", "high")}


def test_a_schema_that_is_malformed_or_refers_to_itself_is_still_read():
    node = record(child={"$ref": "#/$defs/Node"}, loop={"$ref": "#/$defs/Loop"}, sql=TEXT)
    odd = {"a": 7, "b": {"type": [{}], "enum": 1}, "c": {"$ref": "#/nowhere/0"}, "": {"anyOf": 3, "items": []}}
    schema = {"type": "object", "properties": odd | {"tree": {"$ref": "#/$defs/Node"}}, "required": 5}
    schema["$defs"] = {"Node": node, "Loop": {"$ref": "#/$defs/Loop"}}
    findings = examine([Tool(name="_", input_schema=schema)], row_limit=25)
    assert [each.part for each in findings if each.severity == "high"] == ["tree.sql"]
