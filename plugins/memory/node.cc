#include "node.h"

#include <cassert>
#include <chrono>

namespace mortise::memory {

Node Node::Make(Kind kind, Content content) {
  assert((kind == Kind::kDirectory) == !content);
  const std::chrono::nanoseconds now =
      std::chrono::system_clock::now().time_since_epoch();
  const int64_t size = content ? std::ssize(*content) : 0;
  return {{kind, size, now.count()}, std::move(content)};
}

void Node::Set(const FileAttributes& given) {
  if (!given.present()) return;
  if (given.modified_ns) info.modified_ns = *given.modified_ns;
  FileAttributes next = kept();
  if (!next.mode) next.mode = given.initial_mode;
  if (given.mode) next.mode = given.mode;
  if (given.owner) next.owner = given.owner;
  if (given.properties) next.properties = given.properties;
  if (given.metadata) next.metadata = given.metadata;
  info.attributes = std::make_shared<FileAttributes>(std::move(next));
}

FileInfo Node::Describe(uint64_t wanted) const {
  FileInfo described = info;
  described.attributes = nullptr;
  if (!(wanted & MORTISE_FILE_ALL_ATTRIBUTES)) return described;
  FileAttributes all = kept();
  all.modified_ns = info.modified_ns;
  if (is_link()) all.link_target = *content;
  if (is_file()) all.version_id = info.version;
  described.attributes = std::make_shared<FileAttributes>(all.Only(wanted));
  return described;
}

absl::Status CheckKeepable(const FileAttributes& given) {
  if (!given.native || given.native->empty()) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT,
               "a store in memory has no native attribute ",
               Quote(given.native->begin()->first));
}

}  // namespace mortise::memory
