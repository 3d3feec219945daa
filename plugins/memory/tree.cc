#include "tree.h"

#include <cassert>
#include <random>

#include "absl/strings/str_split.h"

namespace mortise::memory {
namespace {

absl::Status Missing() {
  return Error(MORTISE_NOT_FOUND, "no such file or directory");
}

// The host compares identities between stores, which may be in different
// processes. The top bit keeps this apart from the number of any disk.
uint64_t NewVolumeId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(uint64_t{1} << 63)(random);
}

// A symlink's target may have such names, but a caller's path may not.
bool HasSpecialName(std::string_view path) {
  for (size_t end = 0; end + 1 < path.size();) {
    const size_t start = end + 1;
    end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    if (name.empty() || name == "." || name == "..") return true;
  }
  return false;
}

}  // namespace

Tree::Tree(size_t old_versions)
    : old_versions_(old_versions), volume_id_(NewVolumeId()) {
  Put({"", nullptr, true}, Node::Make(Kind::kDirectory), {});
}

absl::Status Tree::Walk(std::string_view path, LastLink last, int& links,
                        Slot& slot) const {
  constexpr int kMostLinks = 40;  // As in Linux.
  if (path.starts_with('/')) slot = {"", Find(""), false};
  const auto names = absl::StrSplit(absl::string_view(path.data(), path.size()),
                                    '/', absl::SkipEmpty());
  for (auto next = names.begin(); next != names.end();) {
    const absl::string_view name = *next++;
    if (!slot.node) return Missing();
    if (!slot.node->is_directory()) return NotADirectory();
    const size_t parent_size = slot.key.size();
    if (name == "..") {
      if (!slot.key.empty()) slot.key.resize(slot.key.rfind('/'));
    } else if (name != ".") {
      absl::StrAppend(&slot.key, "/", name);
    }
    slot.node = Find(slot.key);
    slot.names_directory = false;
    if (!slot.node || !slot.node->is_link()) continue;
    if (next == names.end() && last == LastLink::kKeep) break;
    if (++links > kMostLinks) return ErrorForReason(MORTISE_REASON_LINK_LOOP);
    const std::string& target = *slot.node->content;
    slot.key.resize(parent_size);
    slot.node = Find(slot.key);
    MORTISE_RETURN_IF_ERROR(Walk(target, LastLink::kFollow, links, slot));
  }
  slot.names_directory |= path.ends_with('/');
  if (slot.names_directory && slot.node && !slot.node->is_directory())
    return NotADirectory();
  return absl::OkStatus();
}

absl::StatusOr<Tree::Slot> Tree::Locate(std::string_view path,
                                        LastLink last) const {
  if (!path.starts_with('/'))
    return Error(MORTISE_INVALID_ARGUMENT, "a path starts with '/'");
  if (HasSpecialName(path)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a name may not be empty, '.' or '..'");
  }
  Slot slot{};
  int links = 0;
  MORTISE_RETURN_IF_ERROR(Walk(path, last, links, slot));
  return slot;
}

absl::StatusOr<Tree::Slot> Tree::LocateExisting(std::string_view path,
                                                LastLink last) const {
  MORTISE_ASSIGN_OR_RETURN(Slot slot, Locate(path, last));
  if (!slot.node) return Missing();
  return slot;
}

absl::StatusOr<Tree::Slot> Tree::LocateFile(std::string_view path,
                                            LastLink last) const {
  MORTISE_ASSIGN_OR_RETURN(Slot slot, LocateExisting(path, last));
  if (slot.node->is_directory()) return IsADirectory();
  return slot;
}

absl::StatusOr<Tree::Slot> Tree::LocateDirectory(std::string_view path,
                                                 LastLink last) const {
  MORTISE_ASSIGN_OR_RETURN(Slot slot, LocateExisting(path, last));
  if (!slot.node->is_directory()) return NotADirectory();
  return slot;
}

absl::StatusOr<Tree::Slot> Tree::LocateForWriting(
    std::string_view path, LastLink last, int64_t mode,
    std::string_view version) const {
  const bool create_only = mode == MORTISE_WRITE_CREATE_ONLY;
  MORTISE_ASSIGN_OR_RETURN(Slot slot,
                           Locate(path, create_only ? LastLink::kKeep : last));
  if (slot.names_directory || (slot.node && slot.node->is_directory()))
    return IsADirectory();
  if (create_only && slot.node) return Exists();
  if (mode == MORTISE_WRITE_IF_VERSION &&
      (!slot.node || slot.node->info.version != version)) {
    return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
  }
  return slot;
}

absl::StatusOr<Node> Tree::FindVersion(std::string_view path,
                                       std::string_view version) const {
  const absl::StatusOr<Slot> slot = Locate(path, LastLink::kFollow);
  if (absl::IsInvalidArgument(slot.status())) return slot.status();
  if (slot.ok() && slot->node && slot->node->is_file() &&
      slot->node->info.version == version) {
    return *slot->node;
  }
  // The path may lead elsewhere than it did, or nowhere, so try it as it is
  // too.
  for (const std::string& key : {slot.ok() ? slot->key : "", Cat(path)}) {
    const auto retired = retired_.find(key);
    if (retired == retired_.end()) continue;
    for (const Node& node : retired->second) {
      if (node.info.version == version) return node;
    }
  }
  return Error(MORTISE_NOT_FOUND, "it has no version ", Quote(version));
}

const Node& Tree::Put(const Slot& slot, Node node,
                      const FileAttributes& given) {
  node.info.volume_id = volume_id_;
  node.info.file_id = ++serial_;
  if (node.is_file()) node.info.version = Cat(serial_);
  if (node.is_file() && slot.node) {
    node.info.file_id = slot.node->info.file_id;
    node.Set(slot.node->kept().Only(MORTISE_FILE_MODE | MORTISE_FILE_OWNER));
  }
  node.Set(given);
  Retire(slot.key);
  return nodes_[slot.key] = std::move(node);
}

void Tree::SetAttributes(const std::string& key, const FileAttributes& given) {
  nodes_.at(key).Set(given);
}

void Tree::Erase(const std::string& key) {
  assert(Find(key) && !HasChildren(key));
  Retire(key);
  nodes_.erase(key);
}

void Tree::Move(const std::string& from, const std::string& to) {
  assert(Find(from) && !HasChildren(to) && !to.starts_with(from + "/"));
  Retire(from);
  Retire(to);
  nodes_[to] = std::move(nodes_.extract(from).mapped());
  while (HasChildren(from)) {
    const auto first = nodes_.lower_bound(from + "/");
    Retire(first->first);
    auto child = nodes_.extract(first);
    child.key().replace(0, from.size(), to);
    nodes_.insert(std::move(child));
  }
}

bool Tree::HasChildren(const std::string& key) const {
  const auto first = nodes_.lower_bound(key + "/");
  return first != nodes_.end() && first->first.starts_with(key + "/");
}

std::vector<Entry> Tree::List(const std::string& key, const std::string& start,
                              const std::string& after, bool recursive) const {
  constexpr size_t kBatch = 256;
  const std::string prefix = key + "/";
  const std::string wanted = prefix + start;
  std::vector<Entry> batch;
  auto next = after.empty() ? nodes_.lower_bound(wanted)
                            : nodes_.upper_bound(prefix + after);
  while (batch.size() < kBatch && next != nodes_.end() &&
         next->first.starts_with(wanted)) {
    const size_t slash = next->first.find('/', prefix.size());
    if (recursive || slash == std::string::npos) {
      batch.push_back(
          {next->first.substr(prefix.size()), next->second.Describe(0)});
      ++next;
    } else {  // Skip the whole subdirectory: '0' is the byte after '/'.
      next = nodes_.lower_bound(next->first.substr(0, slash) + "0");
    }
  }
  return batch;
}

const Node* Tree::Find(const std::string& key) const {
  const auto found = nodes_.find(key);
  return found == nodes_.end() ? nullptr : &found->second;
}

void Tree::Retire(const std::string& key) {
  const Node* node = old_versions_ > 0 ? Find(key) : nullptr;
  if (!node || !node->is_file()) return;
  std::deque<Node>& former = retired_[key];
  former.push_back(*node);
  if (former.size() > old_versions_) former.pop_front();
}

}  // namespace mortise::memory
