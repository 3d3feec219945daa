// The short letters that ranks send each other about their collectives.
//
// They go from rank to rank, not through a collective of MPI's. A rank can then
// send one and walk away, and can stop waiting for the others': MPI allows
// neither in a collective. All devices share one communicator that lasts as
// long as the process, so no letter is ever left on one that has been freed.

#ifndef MORTISE_PLUGINS_MPI_MAILBOX_H_
#define MORTISE_PLUGINS_MPI_MAILBOX_H_

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "library.h"

namespace mortise::mpi {

struct Letter {
  enum Kind : int32_t {
    kNotice,  // An op has failed, before the round.
    kHeader,
    kVote,
    kClosed,  // The sender's last on this channel.
    kExited   // The sender's last of all.
  };

  // What is sent before the text.
  struct Fields {
    uint64_t channel = 0;  // One for each device.
    uint64_t round = 0;    // One for each collective.
    int64_t amount = 0;
    Kind kind = kHeader;
    mortise_code code = MORTISE_OK;
    int32_t reason = MORTISE_REASON_NONE;
    int32_t follows_notice = 0;
  };

  Fields fields;
  std::string text{};  // The failure's message, or else what the rank is at.
};

// Thread-safe. Its callers hold a Library::Visit.
class Mailbox {
 public:
  Mailbox(Library& library, MPI_Comm communicator);

  int rank() const { return rank_; }

  // Channels are opened in rising order. What comes for one before it is opened
  // is kept, and what comes after it is closed is dropped.
  void Open(uint64_t channel);
  absl::Status Close(uint64_t channel);

  // Sends to every rank, this one too. It does not wait.
  absl::Status Post(Letter letter);

  // Waits for a letter of this kind from each rank, and forgets earlier rounds.
  // A header stands for the notice of a rank that has sent none, and its last
  // letter for any that it will never send.
  absl::StatusOr<std::vector<Letter>> Collect(const Context& context,
                                              uint64_t channel, uint64_t round,
                                              Letter::Kind kind);

  // Says that this process is ending, and waits until all have. No letter is
  // under way then.
  absl::Status Leave(const Context& context, std::string how);

 private:
  using Letters = std::vector<std::optional<Letter>>;  // By rank.

  struct Inbox {
    std::map<std::pair<uint64_t, Letter::Kind>, Letters> rounds;
    std::map<int, Letter> closed;
  };

  struct Outgoing {
    std::string bytes;
    std::vector<MPI_Request> requests;
  };

  // Forgets the letters that have been sent, and files those that have arrived.
  absl::Status Pump() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void File(int sender, Letter letter) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const Letter* Find(const Inbox& inbox, uint64_t round, Letter::Kind kind,
                     int sender) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Library& library_;
  const MPI_Comm communicator_;
  int rank_ = 0;
  int size_ = 0;
  Mutex mutex_;
  uint64_t newest_channel_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<uint64_t, Inbox> inboxes_ ABSL_GUARDED_BY(mutex_);
  std::map<int, Letter> exited_ ABSL_GUARDED_BY(mutex_);
  std::list<Outgoing> outgoing_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::mpi

#endif  // MORTISE_PLUGINS_MPI_MAILBOX_H_
