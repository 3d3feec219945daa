#include "mailbox.h"

#include <cstring>

namespace mortise::mpi {
namespace {

constexpr int kTag = 0;
// Short enough for MPI to send at once, with no answer from the receiver.
constexpr size_t kLongestText = 960;

}  // namespace

Mailbox::Mailbox(Library& library, MPI_Comm communicator)
    : library_(library), communicator_(communicator) {
  MPI_Comm_rank(communicator, &rank_);
  MPI_Comm_size(communicator, &size_);
}

void Mailbox::Open(uint64_t channel) {
  const MutexLock lock(mutex_);
  newest_channel_ = channel;
  inboxes_.try_emplace(channel);
}

absl::Status Mailbox::Close(uint64_t channel) {
  absl::Status status = Post({{.channel = channel, .kind = Letter::kClosed},
                              "has released the device"});
  const MutexLock lock(mutex_);
  inboxes_.erase(channel);
  return status;
}

absl::Status Mailbox::Post(Letter letter) {
  // The cause comes last in a message.
  if (letter.text.size() > kLongestText) {
    letter.text.replace(0, letter.text.size() - kLongestText + 3, "...");
  }
  const MutexLock lock(mutex_);
  Outgoing& outgoing = outgoing_.emplace_back();
  outgoing.bytes.assign(reinterpret_cast<const char*>(&letter.fields),
                        sizeof letter.fields);
  outgoing.bytes += letter.text;
  outgoing.requests.assign(size_, MPI_REQUEST_NULL);
  File(rank_, std::move(letter));
  for (int peer = 0; peer < size_; ++peer) {
    if (peer == rank_) continue;
    const auto serialized = library_.Serialize();
    MORTISE_RETURN_IF_ERROR(
        Checked(MPI_Isend(outgoing.bytes.data(),
                          static_cast<int>(outgoing.bytes.size()), MPI_BYTE,
                          peer, kTag, communicator_, &outgoing.requests[peer]),
                "MPI_Isend"));
  }
  return Pump();
}

absl::Status Mailbox::Pump() {
  const auto serialized = library_.Serialize();
  while (!outgoing_.empty()) {
    int sent = 0;
    MORTISE_RETURN_IF_ERROR(
        Checked(MPI_Testall(size_, outgoing_.front().requests.data(), &sent,
                            MPI_STATUSES_IGNORE),
                "MPI_Testall"));
    if (!sent) break;
    outgoing_.pop_front();
  }
  while (true) {
    int arrived = 0;
    MPI_Status status;
    MORTISE_RETURN_IF_ERROR(Checked(
        MPI_Iprobe(MPI_ANY_SOURCE, kTag, communicator_, &arrived, &status),
        "MPI_Iprobe"));
    if (!arrived) return absl::OkStatus();
    Letter letter;
    char bytes[sizeof letter.fields + kLongestText];
    MORTISE_RETURN_IF_ERROR(
        Checked(MPI_Recv(bytes, sizeof bytes, MPI_BYTE, status.MPI_SOURCE, kTag,
                         communicator_, &status),
                "MPI_Recv"));
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    std::memcpy(&letter.fields, bytes, sizeof letter.fields);
    letter.text.assign(bytes + sizeof letter.fields, bytes + size);
    File(status.MPI_SOURCE, std::move(letter));
  }
}

void Mailbox::File(int sender, Letter letter) {
  const Letter::Fields fields = letter.fields;
  if (fields.kind == Letter::kExited) {
    exited_[sender] = std::move(letter);
    return;
  }
  if (fields.channel <= newest_channel_ && !inboxes_.contains(fields.channel)) {
    return;
  }
  Inbox& inbox = inboxes_[fields.channel];
  if (fields.kind == Letter::kClosed) {
    inbox.closed[sender] = std::move(letter);
    return;
  }
  Letters& letters = inbox.rounds[{fields.round, fields.kind}];
  letters.resize(size_);
  letters[sender] = std::move(letter);
}

const Letter* Mailbox::Find(const Inbox& inbox, uint64_t round,
                            Letter::Kind kind, int sender) const {
  const auto letters = inbox.rounds.find({round, kind});
  if (letters != inbox.rounds.end() && letters->second[sender]) {
    return &*letters->second[sender];
  }
  if (kind == Letter::kNotice)
    return Find(inbox, round, Letter::kHeader, sender);
  for (const auto* last_letters : {&inbox.closed, &exited_}) {
    const auto last = last_letters->find(sender);
    if (last != last_letters->end()) return &last->second;
  }
  return nullptr;
}

absl::StatusOr<std::vector<Letter>> Mailbox::Collect(const Context& context,
                                                     uint64_t channel,
                                                     uint64_t round,
                                                     Letter::Kind kind) {
  std::vector<Letter> letters;
  const absl::Status status = Poll(context, [&]() -> absl::StatusOr<bool> {
    const MutexLock lock(mutex_);
    MORTISE_RETURN_IF_ERROR(Pump());
    Inbox& inbox = inboxes_.at(channel);
    inbox.rounds.erase(inbox.rounds.begin(),
                       inbox.rounds.lower_bound({round, Letter::kNotice}));
    for (int sender = static_cast<int>(letters.size()); sender < size_;
         ++sender) {
      const Letter* letter = Find(inbox, round, kind, sender);
      if (!letter) return false;
      letters.push_back(*letter);
    }
    return true;
  });
  if (status.ok()) return letters;
  return WithPrefix(status, Cat("waiting for rank ", letters.size()));
}

absl::Status Mailbox::Leave(const Context& context, std::string how) {
  MORTISE_RETURN_IF_ERROR(Post({{.kind = Letter::kExited}, std::move(how)}));
  return Poll(context, [&]() -> absl::StatusOr<bool> {
    const MutexLock lock(mutex_);
    MORTISE_RETURN_IF_ERROR(Pump());
    return outgoing_.empty() && std::ssize(exited_) == size_;
  });
}

}  // namespace mortise::mpi
