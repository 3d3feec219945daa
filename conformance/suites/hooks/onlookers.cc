#include "suites/hooks/onlookers.h"

#include <algorithm>

namespace mortise::conformance::hooks {

void OpenFile::ExpectPart(uint64_t offset, size_t size, std::string_view bytes,
                          const std::string& step) const {
  const std::string_view wanted =
      content_.substr(std::min<uint64_t>(offset, content_.size()), size);
  ExpectBytes(bytes, wanted, step,
              wanted.starts_with(bytes) ? Rule::kNoFalseEnd : Rule::kRecovers);
}

absl::Status OpenFile::ReadPart(uint64_t offset, size_t size,
                                std::string_view when) {
  const std::string step = Cat("read_at of ", size, " bytes at ", offset,
                               " in ", Quote(name_), " ", when);
  std::string bytes(size, '\0');
  const absl::StatusOr<uint64_t> count = reader_->ReadAt({}, offset, bytes);
  ExpectTrueError(count.status(), step);
  if (count.ok()) ExpectPart(offset, size, {bytes.data(), *count}, step);
  return count.status();
}

absl::Status OpenFile::ReadByRanges(std::string_view when) {
  const std::string step = Cat("read_ranges of ", Quote(name_), " ", when);
  std::string middle(1000, '\0');
  std::string end(1000, '\0');
  Range ranges[] = {{content_.size() / 2, middle},
                    {content_.size() - content_.size() / 100, end}};
  const absl::Status status = reader_->ReadRanges({}, ranges);
  if (absl::IsUnimplemented(status)) return absl::OkStatus();
  ExpectTrueError(status, step);
  if (!status.ok()) return status;
  for (const Range& range : ranges) {
    ExpectPart(range.offset, range.data.size(),
               {range.data.data(), range.count}, step);
  }
  return status;
}

absl::Status OpenFile::ReadWhole(std::string_view when) {
  constexpr size_t kPiece = 1 << 20;
  absl::Status status;
  for (uint64_t at = 0; status.ok() && at <= content_.size(); at += kPiece) {
    status = ReadPart(at, kPiece, when);
  }
  status.Update(ReadByRanges(when));
  return status;
}

OpenListing::OpenListing(Store& store, const Tree& tree) : store_(store) {
  for (const auto& entry : tree) {
    unseen_.insert(entry.first.substr(0, entry.first.find('/')));
  }
}

absl::Status OpenListing::ReadBatch(std::string_view when) {
  if (ended_) return absl::OkStatus();
  const std::string step = Cat("listing ", when);
  if (!cursor_) {
    auto opened = store_.fs().OpenCursor({}, store_.Path(""), 0);
    ExpectTrueError(opened.status(), step);
    MORTISE_ASSIGN_OR_RETURN(cursor_, std::move(opened));
  }
  const absl::StatusOr<std::vector<Entry>> batch = cursor_->Next({});
  ExpectTrueError(batch.status(), step);
  MORTISE_RETURN_IF_ERROR(batch.status());
  for (const Entry& entry : *batch) {
    if (unseen_.erase(entry.name) == 1 || entry.name.starts_with(kProbeName))
      continue;
    Fail(step, "each entry of the folder once",
         Cat(Quote(entry.name), ", which has come before or is not there"),
         Rule::kRecovers);
  }
  ended_ = batch->empty();
  Expect(!ended_ || unseen_.empty(), step, "every entry, or an error",
         Cat("the end, with ", unseen_.size(), " entries missing"),
         Rule::kNoFalseEnd);
  return absl::OkStatus();
}

absl::Status OpenListing::ReadRest(std::string_view when) {
  while (!ended_) MORTISE_RETURN_IF_ERROR(ReadBatch(when));
  return absl::OkStatus();
}

}  // namespace mortise::conformance::hooks
