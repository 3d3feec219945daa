#include "mortise/sdk/status.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/strings/numbers.h"

namespace mortise {
namespace {

// The names of the payloads in which a status carries these two fields.
constexpr std::string_view kReason = "mortise.reason";
constexpr std::string_view kRetryAfter = "mortise.retry_after_ns";

std::optional<int64_t> NumberOf(const absl::Status& status,
                                std::string_view name) {
  const std::optional<std::string> text = DetailOf(status, name);
  int64_t number = 0;
  if (!text || !absl::SimpleAtoi(*text, &number)) return std::nullopt;
  return number;
}

// The code and the standard message that go with a reason.
struct Meaning {
  int32_t reason;
  mortise_code code;
  const char* message;
};

constexpr Meaning kMeanings[] = {
    {MORTISE_REASON_NOT_A_DIRECTORY, MORTISE_FAILED_PRECONDITION,
     "not a directory"},
    {MORTISE_REASON_IS_A_DIRECTORY, MORTISE_FAILED_PRECONDITION,
     "is a directory"},
    {MORTISE_REASON_NOT_EMPTY, MORTISE_FAILED_PRECONDITION,
     "directory not empty"},
    {MORTISE_REASON_VERSION_CHANGED, MORTISE_FAILED_PRECONDITION,
     "the file no longer has the expected version"},
    {MORTISE_REASON_LINK_LOOP, MORTISE_FAILED_PRECONDITION,
     "a loop of symbolic links"},
    {MORTISE_REASON_NO_SPACE, MORTISE_RESOURCE_EXHAUSTED,
     "no space left in the store"},
    {MORTISE_REASON_CROSS_DEVICE, MORTISE_FAILED_PRECONDITION,
     "the source and the target are in different stores or volumes"},
    {MORTISE_REASON_OUTCOME_UNKNOWN, MORTISE_UNKNOWN,
     "the change may or may not have taken effect"},
    {MORTISE_REASON_DEVICE_LOST, MORTISE_UNAVAILABLE, "the device is lost"},
};

int32_t ReasonForErrno(int number) {
  switch (number) {
    case ENOTDIR:
      return MORTISE_REASON_NOT_A_DIRECTORY;
    case EISDIR:
      return MORTISE_REASON_IS_A_DIRECTORY;
    case ENOTEMPTY:
      return MORTISE_REASON_NOT_EMPTY;
    case ELOOP:
      return MORTISE_REASON_LINK_LOOP;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return MORTISE_REASON_NO_SPACE;
    case EXDEV:
      return MORTISE_REASON_CROSS_DEVICE;
    default:
      return MORTISE_REASON_NONE;
  }
}

}  // namespace

absl::Status ErrorForReason(int32_t reason) {
  for (const Meaning& meaning : kMeanings) {
    if (meaning.reason == reason) {
      return WithReason(Error(meaning.code, meaning.message), reason);
    }
  }
  return Error(MORTISE_UNKNOWN, "failed for reason ", reason);
}

absl::Status ErrorForErrno(int number) {
  const int32_t reason = ReasonForErrno(number);
  auto code = static_cast<mortise_code>(absl::ErrnoToStatusCode(number));
  if (reason != MORTISE_REASON_NONE) code = CodeOf(ErrorForReason(reason));
  // abseil calls this one UNAVAILABLE, which invites a retry that cannot work.
  if (number == EIO || code == MORTISE_OK) code = MORTISE_UNKNOWN;
  return WithDetail(
      WithReason(Error(code, std::generic_category().message(number)), reason),
      "errno", Cat(number));
}

int32_t ReasonOf(const absl::Status& status) {
  return static_cast<int32_t>(
      NumberOf(status, kReason).value_or(MORTISE_REASON_NONE));
}

std::optional<std::chrono::nanoseconds> RetryAfterOf(
    const absl::Status& status) {
  const std::optional<int64_t> wait = NumberOf(status, kRetryAfter);
  if (!wait) return std::nullopt;
  return std::chrono::nanoseconds(*wait);
}

std::optional<std::string> DetailOf(const absl::Status& status,
                                    std::string_view name) {
  const auto payload = status.GetPayload({name.data(), name.size()});
  if (!payload) return std::nullopt;
  return std::string(*payload);
}

std::vector<std::pair<std::string, std::string>> DetailsOf(
    const absl::Status& status) {
  std::vector<std::pair<std::string, std::string>> details;
  status.ForEachPayload([&](absl::string_view key, const absl::Cord& value) {
    std::string name(key);
    if (name != kReason && name != kRetryAfter) {
      details.emplace_back(std::move(name), std::string(value));
    }
  });
  std::sort(details.begin(), details.end());
  return details;
}

absl::Status WithReason(absl::Status status, int32_t reason) {
  if (reason == MORTISE_REASON_NONE) return status;
  return WithDetail(std::move(status), kReason, Cat(reason));
}

absl::Status WithRetryAfter(absl::Status status,
                            std::chrono::nanoseconds wait) {
  return WithDetail(std::move(status), kRetryAfter, Cat(wait.count()));
}

absl::Status WithDetail(absl::Status status, std::string_view name,
                        std::string_view value) {
  status.SetPayload({name.data(), name.size()},
                    absl::Cord(absl::string_view(value.data(), value.size())));
  return status;
}

absl::Status WithPrefix(const absl::Status& status, std::string_view prefix) {
  if (status.ok()) return status;
  return WithMessage(status, Cat(prefix, ": ", status.message()));
}

absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  if (status.ok()) return status;
  absl::Status result = Error(CodeOf(status), message);
  status.ForEachPayload([&](absl::string_view name, const absl::Cord& value) {
    result.SetPayload(name, value);
  });
  return result;
}

}  // namespace mortise
