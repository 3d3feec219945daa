// The answering side of a filesystem, and of its readers, writers and cursors.

#include <algorithm>

#include "isolation/inheritance.h"
#include "isolation/server.h"

namespace mortise::host {
namespace {

// Reads into the window. If the caller asks for pieces, each is announced as
// soon as it is there, so that the caller copies it while the next is read.
absl::Status ReadAt(Reader& reader, Question& question) {
  constexpr size_t kPiece = 128 << 10;
  uint64_t offset = 0;
  uint64_t size = 0;
  bool in_pieces = false;
  MORTISE_RETURN_IF_ERROR(question.Read(offset, size, in_pieces));
  MORTISE_ASSIGN_OR_RETURN(const auto bytes, question.WindowPart(0, size));
  uint64_t& done = question.window_count;
  while (true) {
    const auto piece =
        bytes.subspan(done, std::min(size - done, in_pieces ? kPiece : size));
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t count,
        reader.ReadAt(question.context, offset + done, piece));
    done += count;
    question.window.ready.store(done, std::memory_order_release);
    if (done == size || count < piece.size()) return absl::OkStatus();
  }
}

// The ranges lie one after another in the window.
absl::Status ReadRanges(Reader& reader, Question& question) {
  std::vector<Extent> extents;
  MORTISE_RETURN_IF_ERROR(question.Read(extents));
  std::vector<Range> ranges;
  for (const auto& [offset, size] : extents) {
    MORTISE_ASSIGN_OR_RETURN(const auto bytes,
                             question.WindowPart(question.window_count, size));
    ranges.push_back({offset, bytes});
    question.window_count += size;
  }
  MORTISE_RETURN_IF_ERROR(reader.ReadRanges(question.context, ranges));
  std::vector<uint64_t> counts;
  counts.reserve(ranges.size());
  for (const Range& range : ranges) counts.push_back(range.count);
  return question.Answer(counts);
}

// The paths and other text of the result point into the request, which must
// outlive it.
absl::StatusOr<std::unique_ptr<FileCall>> DecodeCall(Question& question) {
  std::string_view name;
  question.arguments(name);
  std::unique_ptr<FileCall> call = NewFileCall(name);
  if (!call) return Question::Malformed();
  FileCall::Fields arguments = call->Arguments();
  MORTISE_RETURN_IF_ERROR(question.Read(call->paths, arguments));
  if (!call->HasItsPaths()) return Question::Malformed();
  return call;
}

}  // namespace

// The answer is the call's own status and its results. If it has opened a
// handle, that handle's id follows, and for a reader its FileInfo.
absl::Status Server::Serve(FileSystem& fs, Verb verb, Question& question) {
  if (verb != Verb::kFileCall) return Question::Malformed();
  MORTISE_ASSIGN_OR_RETURN(const auto call, DecodeCall(question));
  if (call->operation.creates && load_) AdoptUmask();

  const absl::Status outcome = call->Run(question.context, fs);
  question.results(outcome, call->Results());
  if (call->reader) {
    const std::shared_ptr<Reader> reader = std::move(call->reader);
    return AnswerWith(question, reader, reader->info());
  }
  if (call->writer) {
    return AnswerWith(
        question, std::make_shared<Serial<Writer>>(std::move(call->writer)));
  }
  if (call->cursor) {
    return AnswerWith(question,
                      std::make_shared<Listing>(std::move(call->cursor)));
  }
  return absl::OkStatus();
}

absl::Status Server::Serve(Reader& reader, Verb verb, Question& question) {
  if (verb == Verb::kReadAt) return ReadAt(reader, question);
  return verb == Verb::kReadRanges ? ReadRanges(reader, question)
                                   : Question::Malformed();
}

absl::Status Server::Serve(Serial<Writer>& writer, Verb verb,
                           Question& question) {
  const MutexLock lock(writer.mutex);
  if (verb == Verb::kSync) return writer.object->Sync(question.context);
  if (verb == Verb::kCommit) {
    MORTISE_ASSIGN_OR_RETURN(const std::string version,
                             writer.object->Commit(question.context));
    return question.Answer(version);
  }
  if (verb != Verb::kWrite) return Question::Malformed();
  uint64_t size = 0;
  MORTISE_RETURN_IF_ERROR(question.Read(size));
  MORTISE_ASSIGN_OR_RETURN(const auto bytes, question.WindowPart(0, size));
  return writer.object->Write(question.context, {bytes.data(), bytes.size()});
}

// A plugin may give a whole store in one batch, which would not fit a message.
absl::Status Server::Serve(Listing& listing, Verb verb, Question& question) {
  constexpr size_t kMostEntries = 512;
  if (verb != Verb::kNext) return Question::Malformed();
  const MutexLock lock(listing.mutex);
  std::vector<Entry>& unsent = listing.unsent;
  if (unsent.empty()) {
    MORTISE_ASSIGN_OR_RETURN(unsent, listing.object->Next(question.context));
  }
  const size_t count = std::min(unsent.size(), kMostEntries);
  question.results(std::span(unsent).last(count));
  unsent.resize(unsent.size() - count);
  return absl::OkStatus();
}

}  // namespace mortise::host
