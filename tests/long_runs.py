"""Which tests `make test` leaves to `make test-all`.

`make test` must stay under 90 seconds on two cores. A test belongs here if it starts a stack of its own, runs several
commands, or waits for seconds. Each line is the start of a test's id, and the longest line that fits a test decides.
"""

LONG = [
    # Load, chaos and benchmarks
    "benchmarks/",
    # Scenarios, the matrix, the lab and the other commands that start stacks
    "simulator/",
    # Kills and outages
    "server/test_archiving.py::test_a_kill",
    "server/test_crashes.py",
    "server/test_outages.py",
    "server/test_capacity.py::test_a_thousand_calls",
    "server/test_capabilities.py::test_without_keys_a_kill",
    "server/test_notifying.py::test_two_replicas",
    "server/test_probes.py::test_a_replica_with_a_full_disk",
    "server/test_serve.py::test_dead_workers",
    "server/test_serve.py::test_a_stop_finishes",
    # Fuzzing
    "test_api_fuzzing.py::test_no_request",
    "server/test_arguments.py::test_no_arguments_break_a_tool",
    "server/test_fuzzing.py",
    "server/test_gate_machine.py",
    "server/test_properties.py::test_rows_and_counts",
    # Waiting out a timeout or a window
    "server/test_capabilities.py::test_without_keys_a_lost_write",
    "server/test_capabilities.py::test_without_keys_an_email",
    "server/test_capabilities.py::test_without_keys_the_connector",
    "server/test_connections.py::test_silent_and_slow",
    "server/test_connections.py::test_a_slow_answer",
    "server/test_connections.py::test_a_client_that_never_reads",
    "server/test_desk.py::test_a_write_that_may_still_land",
    "server/test_disclosure.py::test_what_was_read_is_forgotten",
    "server/test_doctor.py::test_a_terminal_or_an_open_empty_pipe",
    "server/test_late_writes.py",
    "server/test_lost_log.py::test_a_forgotten_server",
    "server/test_lost_log.py::test_running_servers_answer_nothing",
    "server/test_lost_log.py::test_the_entries_of_a_deleted_wal",
    "server/test_notifying.py::test_a_channel_that_fails",
    "server/test_notifying.py::test_a_hanging_channel",
    "server/test_repeats.py::test_calls_with_the_clock",
    "server/test_signing_keys.py::test_calls_that_wait",
    "tui/test_screens.py::test_a_run_opens_playing",
    "tui/test_screens.py::test_runs_can_be_filtered",
    "tui/test_screens.py::test_runs_follow",
    # Many processes in one test
    "test_windows.py",
    "server/test_added_tools.py::test_a_mistake",
    "server/test_added_tools.py::test_a_tool_from_outside",
    "server/test_audit_commands.py",
    "server/test_capabilities.py::test_reconstruct_asks",
    "server/test_export.py::test_a_consumer",
    "server/test_init.py::test_a_lost_file",
    "server/test_init.py::test_several_at_once",
    "server/test_init.py::test_the_desk_does_not_sign",
    "server/test_init.py::test_the_mock_does_not_replace",
    "server/test_init.py::test_up_adds_the_mock",
    "server/test_notifying.py::test_a_url_that_apprise",
    "server/test_read_only_home.py::test_every_audit_command",
    "server/test_serve.py::test_a_setup_mistake",
    "server/test_serve.py::test_metrics_have_their_own_port",
    "server/test_stdio.py",
    "server/test_tutorial.py",
]

QUICK = [
    "benchmarks/test_chaos.py::test_the_seed_decides",
    "benchmarks/test_load.py::test_a_mistake",
    "benchmarks/test_outcome.py",
    "benchmarks/test_truth.py",
    "server/test_audit_commands.py::test_verify_names",
    "server/test_stdio.py::test_both_servers_have_their_guards",
    "server/test_stdio.py::test_connect_prints",
    "simulator/check/test_design.py",
    "simulator/check/test_in_ci.py",
    "simulator/check/test_results.py",
    "simulator/test_commands.py::test_help_loads",
    "simulator/test_commands.py::test_token_takes_scopes",
    "simulator/test_demo.py::test_the_demo_measures",
    "simulator/test_lab.py::test_lesson_1_names",
    "simulator/test_lab.py::test_no_placeholder",
    "simulator/test_own_attack.py::test_the_hardened_server_refuses",
    "simulator/test_personal_values.py",
    "simulator/test_planted_notes.py",
    "simulator/test_released_homes.py::test_a_released_bundle",
    "simulator/test_who_read.py",
]


def is_long(test_id):
    fitting = [start for start in LONG + QUICK if test_id.startswith(f"tests/{start}")]
    return max(fitting, key=len, default=None) in LONG
