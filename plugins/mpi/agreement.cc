#include "agreement.h"

#include <algorithm>

namespace mortise::mpi {
namespace {

Letter LetterOf(Letter::Kind kind, const absl::Status& status) {
  return {{.kind = kind, .code = CodeOf(status), .reason = ReasonOf(status)},
          Cat(MessageOf(status))};
}

// A failure comes before a rank that has gone, which is often its result. Among
// equals the lowest rank comes first.
absl::Status FirstFailure(const std::vector<Letter>& letters) {
  for (size_t rank = 0; rank < letters.size(); ++rank) {
    const Letter::Fields& fields = letters[rank].fields;
    if (fields.code == MORTISE_OK || fields.code == MORTISE_CANCELLED ||
        fields.code == MORTISE_DEADLINE_EXCEEDED) {
      continue;
    }
    return WithReason(Error(fields.code, "rank ", rank,
                            fields.kind == Letter::kNotice
                                ? " failed before this collective: "
                                : ": ",
                            Printable(letters[rank].text)),
                      fields.reason);
  }
  for (size_t rank = 0; rank < letters.size(); ++rank) {
    const Letter::Fields& fields = letters[rank].fields;
    if (fields.code != MORTISE_OK) {
      return Error(MORTISE_ABORTED, "rank ", rank,
                   fields.code == MORTISE_CANCELLED ? " was cancelled"
                                                    : " passed its deadline");
    }
    if (fields.kind == Letter::kClosed || fields.kind == Letter::kExited) {
      return Error(MORTISE_FAILED_PRECONDITION, "rank ", rank, " ",
                   letters[rank].text);
    }
  }
  return absl::OkStatus();
}

// Every rank reads the same headers, and so comes to the same verdict.
absl::Status Judge(const std::vector<Letter>& headers) {
  MORTISE_RETURN_IF_ERROR(FirstFailure(headers));
  for (size_t rank = 1; rank < headers.size(); ++rank) {
    if (headers[rank].text == headers[0].text) continue;
    return Error(MORTISE_INVALID_ARGUMENT, "the ranks disagree: rank 0 runs ",
                 headers[0].text, ", and rank ", rank, " runs ",
                 headers[rank].text);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Agreement::Post(uint64_t round, Letter letter) {
  letter.fields.channel = channel_;
  letter.fields.round = round;
  return mailbox_.Post(std::move(letter));
}

void Agreement::ReportFailure(const absl::Status& failure) {
  const MutexLock lock(mutex_);
  if (notice_) return;
  notice_ = LetterOf(Letter::kNotice, failure);
  const auto visit = library_.Enter();
  notice_posted_ = visit.ok() && Post(next_round_, *notice_).ok();
}

absl::StatusOr<Letter> Agreement::BeginRound(
    const absl::StatusOr<Proposal>& proposal) {
  Letter header = LetterOf(Letter::kHeader, proposal.status());
  if (proposal.ok()) {
    header.text = proposal->what;
    header.fields.amount = proposal->amount;
  }
  const MutexLock lock(mutex_);
  header.fields.round = next_round_++;
  if (const auto notice = std::exchange(notice_, std::nullopt)) {
    header.fields.follows_notice = 1;
    if (!notice_posted_) {
      MORTISE_RETURN_IF_ERROR(Post(header.fields.round, *notice));
    }
  }
  MORTISE_RETURN_IF_ERROR(Post(header.fields.round, header));
  return header;
}

// Notices take the place of headers, unless every rank has sent one.
absl::StatusOr<std::vector<Letter>> Agreement::AwaitHeaders(
    const Context& context, const Letter& own) {
  const uint64_t round = own.fields.round;
  if (own.fields.follows_notice) {
    MORTISE_ASSIGN_OR_RETURN(
        std::vector<Letter> headers,
        mailbox_.Collect(context, channel_, round, Letter::kHeader));
    if (std::all_of(headers.begin(), headers.end(), [](const Letter& header) {
          return header.fields.follows_notice;
        })) {
      return headers;
    }
  }
  return mailbox_.Collect(context, channel_, round, Letter::kNotice);
}

absl::Status Agreement::Run(
    const Context& context, const absl::StatusOr<Proposal>& proposal,
    absl::FunctionRef<absl::Status(std::span<const int64_t>)> prepare,
    absl::FunctionRef<absl::Status(uint64_t)> act) {
  const auto visit = library_.Enter();
  const Context waiting(&library_.closing(), &context);
  std::unique_lock turn(turn_, std::defer_lock);
  absl::Status status = visit.status();
  if (status.ok()) status = Poll(waiting, [&] { return turn.try_lock(); });
  if (!status.ok()) {
    ReportFailure(status);
    return status;
  }

  MORTISE_ASSIGN_OR_RETURN(const Letter own, BeginRound(proposal));
  if (!proposal.ok() && !context.Check().ok()) return proposal.status();
  const uint64_t round = own.fields.round;
  const auto headers = AwaitHeaders(waiting, own);
  status = headers.status();
  if (status.ok()) {
    MORTISE_RETURN_IF_ERROR(Judge(*headers));
    std::vector<int64_t> amounts;
    for (const Letter& header : *headers)
      amounts.push_back(header.fields.amount);
    status = prepare(amounts);
  }

  MORTISE_RETURN_IF_ERROR(Post(round, LetterOf(Letter::kVote, status)));
  if (!status.ok()) return status;
  MORTISE_ASSIGN_OR_RETURN(
      const std::vector<Letter> votes,
      mailbox_.Collect(Context(), channel_, round, Letter::kVote));
  MORTISE_RETURN_IF_ERROR(FirstFailure(votes));
  return act(round);
}

}  // namespace mortise::mpi
