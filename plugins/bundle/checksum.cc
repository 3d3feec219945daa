#include "checksum.h"

#include <zlib.h>

#include "reading.h"
#include "zip/records.h"

namespace mortise::bundle {
namespace {

// Past this, reads that are scattered cost neither memory nor a CRC.
constexpr size_t kMostRuns = 4096;
// So that a huge mapping can be interrupted.
constexpr uint64_t kStep = 16 << 20;

uint32_t Combine(uint32_t first, uint32_t second, uint64_t second_size) {
  return crc32_combine(first, second, static_cast<z_off_t>(second_size));
}

}  // namespace

absl::Status CompareCrc(uint32_t actual, uint32_t expected) {
  if (actual == expected) return absl::OkStatus();
  return Corrupt("the entry's CRC-32 is ", absl::Hex(actual, absl::kZeroPad8),
                 " and should be ", absl::Hex(expected, absl::kZeroPad8));
}

absl::Status Checksum::Add(const Context& context, uint64_t offset,
                           std::string_view bytes) {
  if (size_ == 0) return CompareCrc(0, expected_);
  const uint64_t end = offset + bytes.size();
  Gap gap{offset, offset};
  std::optional<uint32_t>
      crc;  // Of the gap, which is computed without the lock.
  while (true) {
    {
      const MutexLock lock(mutex_);
      // Another thread may have filled some of it meanwhile.
      if (crc && FirstGap(gap) == gap) Fill(gap, *crc);
      gap = FirstGap({gap.start, end});
      if (gap.start == gap.end) return Verdict();
    }
    gap.end = std::min(gap.end, gap.start + kStep);
    MORTISE_RETURN_IF_ERROR(context.Check());
    crc = zip::Crc32(bytes.substr(gap.start - offset, gap.end - gap.start));
  }
}

absl::Status Checksum::Verdict() const {
  const auto whole = runs_.find(0);
  if (whole == runs_.end() || whole->second.end < size_) {
    return absl::OkStatus();
  }
  return CompareCrc(whole->second.crc, expected_);
}

Checksum::Gap Checksum::FirstGap(Gap range) const {
  const auto next = runs_.upper_bound(range.start);
  const uint64_t seen = next == runs_.begin() ? 0 : std::prev(next)->second.end;
  if (seen >= range.end || (seen < range.start && runs_.size() >= kMostRuns)) {
    return {range.end, range.end};
  }
  return {std::max(range.start, seen),
          next == runs_.end() ? range.end : std::min(range.end, next->first)};
}

void Checksum::Fill(Gap gap, uint32_t crc) {
  const auto join_next = [&](auto run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto next = std::next(run);
    if (next == runs_.end() || next->first != run->second.end) return;
    run->second = {next->second.end, Combine(run->second.crc, next->second.crc,
                                             next->second.end - next->first)};
    runs_.erase(next);
  };
  const auto added = runs_.emplace(gap.start, Run{gap.end, crc}).first;
  join_next(added);
  if (added != runs_.begin()) join_next(std::prev(added));
}

}  // namespace mortise::bundle
