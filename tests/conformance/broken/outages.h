// The bugs of networked plugins. They lie in how a plugin treats its
// connection, which no patch to a table can reach, so each is a value of the
// option `defect` of the plugin in ../ferry.

#ifndef MORTISE_TESTS_CONFORMANCE_BROKEN_OUTAGES_H_
#define MORTISE_TESTS_CONFORMANCE_BROKEN_OUTAGES_H_

#include "base/rules.h"

namespace mortise::broken {

struct OutageVariant {
  const char* name;
  const char* caught_by;  // A case, without "ferry/outage/".
  Rule rule;
  // For one that shows only when time runs out: a short --timeout.
  int timeout_seconds = 0;
  const char* outcome = "FAIL";
};

inline constexpr OutageVariant kOutageVariants[] = {
    {"never_reconnects", "stat/cut", Rule::kRecovers, 20},
    {"waits_on_closed_socket", "stat/cut", Rule::kRecovers, 20},
    {"hangs_in_release", "release/reader", Rule::kReturns, 4, "TIMEOUT"},

    {"ignores_deadline", "read/stall", Rule::kStopsWaiting},
    {"ignores_cancellation", "write/stall", Rule::kStopsWaiting},
    {"misnames_deadline", "stat/stall", Rule::kStopsWaiting},
    {"blocks_in_connect", "connect/stall", Rule::kStopsWaiting},
    {"blocks_in_handshake", "connect/stall", Rule::kStopsWaiting},
    {"blocks_in_body", "read/stall", Rule::kStopsWaiting},
    {"blocks_in_send", "large-write/mixed", Rule::kStopsWaiting},
    {"blocks_on_lock", "threads/stall", Rule::kStopsWaiting},
    {"sleeps_in_back_off", "stat/refuse", Rule::kStopsWaiting},

    {"leaks_stalled_connection", "stat/stall", Rule::kNoLeak},
    {"leaks_cut_socket", "stat/cut", Rule::kNoLeak},
    {"leaks_thread", "list/cut", Rule::kNoLeak},

    {"keeps_reader_handle", "open/readers", Rule::kRecovers},
    {"keeps_writer_handle", "open/writers", Rule::kNoFalseSuccess},
    {"keeps_cursor_handle", "open/cursors", Rule::kRecovers},
    {"closes_stale_handle", "open/readers", Rule::kReleaseOrder, 20},
    {"takes_late_reply", "read/stall", Rule::kRecovers},

    {"read_error_is_end", "read/refuse", Rule::kNoFalseEnd},
    {"close_ends_reply", "read/cut", Rule::kNoFalseEnd},
    {"pads_cut_reply", "read/cut", Rule::kReadBytes},
    {"listing_error_is_end", "list/cut", Rule::kNoFalseEnd},
    {"listing_ends_after_error", "list/lost-reply", Rule::kNoFalseEnd},
    {"restarts_listing", "long-list/mixed", Rule::kRecovers},
    {"error_is_absence", "stat/refuse", Rule::kNoFalseAbsence},

    {"ignores_failed_commit", "write/cut", Rule::kNoFalseSuccess},
    {"ignores_failed_sync", "sync/refuse", Rule::kNoFalseSuccess},
    {"ignores_failed_remove", "remove/cut", Rule::kNoFalseSuccess},
    {"ignores_failed_rename", "rename/refuse", Rule::kNoFalseSuccess},
    {"repeats_append", "append/lost-reply", Rule::kNoFalseSuccess},
    {"repeats_create", "create-only/mixed", Rule::kNoSideEffects},
    {"repeats_remove", "remove/lost-reply", Rule::kNoSideEffects},
    {"repeats_rename", "rename/lost-reply", Rule::kNoSideEffects},
    {"hides_doubt", "write/lost-reply", Rule::kCommit},
    {"writes_in_place", "write/cut", Rule::kAtomicCommit},
};

}  // namespace mortise::broken

#endif  // MORTISE_TESTS_CONFORMANCE_BROKEN_OUTAGES_H_
