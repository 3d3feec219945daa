// How the ranks decide, all alike, whether a collective goes ahead.
//
// Each posts a header, which says what it is about to do or how it has failed,
// and waits for the others'. If they agree, each posts a vote. A rank whose
// deadline ends the first wait votes no and leaves. One that votes yes stays,
// but not for long: every rank has posted a header by then, and so is either
// about to vote or has done so. Data moves only once all have voted yes, which
// is why that may use MPI's blocking collectives.

#ifndef MORTISE_PLUGINS_MPI_AGREEMENT_H_
#define MORTISE_PLUGINS_MPI_AGREEMENT_H_

#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/mutex.h"
#include "mailbox.h"

namespace mortise::mpi {

struct Proposal {
  std::string what;    // It must be the same on every rank.
  int64_t amount = 0;  // It need not.
};

// Thread-safe.
class Agreement {
 public:
  // The caller opens and closes the channel.
  Agreement(Library& library, Mailbox& mailbox, uint64_t channel)
      : library_(library), mailbox_(mailbox), channel_(channel) {}

  // Makes the next round fail, unless an op has failed on every rank: all know
  // of a failure then. Ranks that are in that round already are told now.
  void ReportFailure(const absl::Status& failure);

  // Runs one round. `prepare` is given each rank's amount, and is the last step
  // that may fail on one rank alone. `act` is given the round's number, and
  // runs on every rank or on none.
  absl::Status Run(
      const Context& context, const absl::StatusOr<Proposal>& proposal,
      absl::FunctionRef<absl::Status(std::span<const int64_t>)> prepare,
      absl::FunctionRef<absl::Status(uint64_t)> act);

 private:
  absl::Status Post(uint64_t round, Letter letter);
  // Gives the header that it has posted.
  absl::StatusOr<Letter> BeginRound(const absl::StatusOr<Proposal>& proposal);
  absl::StatusOr<std::vector<Letter>> AwaitHeaders(const Context& context,
                                                   const Letter& own);

  Library& library_;
  Mailbox& mailbox_;
  const uint64_t channel_;
  // Guards no data. It is held for a whole round, so that rounds take turns.
  std::mutex turn_;
  Mutex mutex_;
  uint64_t next_round_ ABSL_GUARDED_BY(mutex_) = 1;
  std::optional<Letter> notice_ ABSL_GUARDED_BY(mutex_);  // For the next round.
  bool notice_posted_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace mortise::mpi

#endif  // MORTISE_PLUGINS_MPI_AGREEMENT_H_
