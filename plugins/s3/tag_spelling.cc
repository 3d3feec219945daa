#include "tag_spelling.h"

#include <algorithm>

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

// If-Match, or its like for the source of a copy. No request has both.
template <typename Headers>
auto FindCondition(Headers& headers) {
  return std::find_if(headers.begin(), headers.end(), [](const auto& header) {
    return header.first == "if-match" ||
           header.first == "x-amz-copy-source-if-match";
  });
}

// The key of the object that the request's condition is about.
std::string KeyOfCondition(const Request& request) {
  const std::string_view source = ValueOf(request.headers, "x-amz-copy-source");
  return Unescape(source.empty() ? std::string_view(request.path).substr(1)
                                 : source.substr(source.find('/', 1) + 1));
}

}  // namespace

absl::Status TagSpelling::Apply(Request& request, CheckVersion check_version) {
  const auto condition = FindCondition(request.headers);
  if (condition == request.headers.end()) return absl::OkStatus();
  const std::string version = Unquote(condition->second);
  std::unique_lock lock(mutex_);
  Spelling& spelling = spellings_[request.method + condition->first];
  if (Unquote(spelling.refused) == version) {
    const bool was_bare = std::exchange(spelling.refused, "") == version;
    lock.unlock();
    MORTISE_RETURN_IF_ERROR(check_version(KeyOfCondition(request), version));
    lock.lock();
    if (!spelling.accepted) spelling.bare = !was_bare;
    if (!spelling.accepted && was_bare) {
      return Error(MORTISE_FAILED_PRECONDITION, "the store refuses ",
                   condition->first, " on a ", request.method,
                   ", with quotes and without, though the object has that "
                   "version (conditional_writes=false writes without it)");
    }
  }
  if (spelling.bare) condition->second = version;
  return absl::OkStatus();
}

bool TagSpelling::Learn(const Request& request, const Reply& reply) {
  const auto condition = FindCondition(request.headers);
  if (condition == request.headers.end()) return false;
  const bool bare = !condition->second.starts_with('"');
  const std::lock_guard lock(mutex_);
  Spelling& spelling = spellings_[request.method + condition->first];
  if (reply.succeeded()) spelling = {bare, true, ""};
  if (reply.status != 412) return false;
  if (spelling.accepted) return bare != spelling.bare;
  spelling.refused = condition->second;
  return true;
}

}  // namespace mortise::s3
