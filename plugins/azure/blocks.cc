#include "blocks.h"

#include "absl/strings/escaping.h"
#include "formats/xml.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// Small blocks at the end of a blob are joined up to this size.
constexpr uint64_t kLargestMerge = 4 * kMiB;
constexpr size_t kLongestId = 64;
// An id of this length has room for enough random hex digits that no two
// writers draw the same one.
constexpr size_t kRoomyId = 16;

// How many blocks stay as they are. The list is sent again at every append, so
// it must stay short: a block is joined with those after it once they have
// grown as large. Each byte is then sent again only a logarithmic number of
// times.
size_t BlocksToKeep(const std::vector<uint64_t>& sizes) {
  size_t kept = sizes.size();
  uint64_t after = 0;
  for (size_t i = sizes.size(); i-- > 0 && after + sizes[i] <= kLargestMerge;
       after += sizes[i]) {
    if (sizes[i] <= after) kept = i;
  }
  return kept;
}

// The length in bytes of the id of the first block in a list, or 0.
size_t IdLengthIn(const pugi::xml_node list) {
  std::string id;
  return absl::Base64Unescape(list.child("Block").child_value("Name"), &id) &&
                 id.size() <= kLongestId
             ? id.size()
             : 0;
}

bool RefusesIdLength(const absl::Status& status) {
  return NameOf(status) == "InvalidBlobOrBlock";
}

}  // namespace

absl::StatusOr<uint64_t> Blocks::Keep(const Context& context,
                                      const ObjectInfo& base) {
  const auto reply = container_.Fetch(
      context,
      container_.For("GET", target_.key,
                     {{"comp", "blocklist"}, {"blocklisttype", "all"}}));
  if (!absl::IsNotFound(reply.status()))
    MORTISE_RETURN_IF_ERROR(reply.status());
  if (!reply.ok() || Unquote((*reply)["etag"]) != base.file.version)
    return VersionChanged();
  pugi::xml_document document;
  MORTISE_ASSIGN_OR_RETURN(const pugi::xml_node root,
                           ParseXml(reply->body, "BlockList", document));
  const pugi::xml_node committed = root.child("CommittedBlocks");
  if (const size_t abandoned = IdLengthIn(root.child("UncommittedBlocks"))) {
    id_length_ = abandoned;
  } else if (IdLengthIn(committed) >= kRoomyId) {
    id_length_ = IdLengthIn(committed);
  }
  std::vector<std::string> ids;
  std::vector<uint64_t> sizes;
  uint64_t total = 0;
  for (const pugi::xml_node block : committed.children("Block")) {
    ids.emplace_back(block.child_value("Name"));
    total +=
        sizes.emplace_back(ParseCount(block.child_value("Size")).value_or(0));
  }
  // A blob that was put in one piece has no blocks to keep.
  if (total != static_cast<uint64_t>(base.file.size) ||
      IdLengthIn(committed) != id_length_) {
    return 0;
  }
  ids.resize(BlocksToKeep(sizes));
  for (size_t i = ids.size(); i < sizes.size(); ++i) total -= sizes[i];
  taken_ids_.insert(ids.begin(), ids.end());
  kept_ids_ = std::move(ids);
  return total;
}

Call Blocks::Send(Body part, bool) {
  Request request = container_.For("PUT", target_.key);
  const absl::Status status = SetBody(request, std::move(part));
  return status.ok() ? Stage(std::move(request)) : Call(status);
}

Call Blocks::Stage(Request request) {
  AddScope(request, target_);
  const size_t index = new_ids_.size();
  new_ids_.emplace_back();
  // The length of the id that the block was last sent under.
  const auto sent_length = std::make_shared<size_t>(0);
  const auto prepare = [this, index, sent_length, request = std::move(request)](
                           const Context& context) -> absl::StatusOr<Request> {
    if (search_ == Search::kNeeded) {
      MORTISE_RETURN_IF_ERROR(FindIdLength(context));
      search_ = Search::kDone;
    }
    if (std::exchange(*sent_length, id_length_) != id_length_) {
      MORTISE_ASSIGN_OR_RETURN(new_ids_[index], NewId());
    }
    Request attempt = request;
    attempt.query = {{"comp", "block"}, {"blockid", new_ids_[index]}};
    MORTISE_RETURN_IF_ERROR(container_.Authorize(context, attempt));
    return attempt;
  };
  const auto conclude = [this, sent_length](const Request& sent, Reply& reply) {
    absl::Status status = container_.Verdict(sent, reply);
    if (!RefusesIdLength(status)) return status;
    if (search_ != Search::kDone) {
      search_ = Search::kNeeded;
    } else if (*sent_length == id_length_) {
      return status;
    }
    return Again(status);
  };
  return container_.client().Start(prepare, conclude);
}

// The list of uncommitted blocks would tell at once, but a writer may have no
// right to read it. So each length is tried with a block of one byte, which the
// commit discards. The longest comes first, in case any would do by now.
absl::Status Blocks::FindIdLength(const Context& context) {
  for (size_t length = kLongestId; length > 0; --length) {
    Request trial = container_.For(
        "PUT", target_.key,
        {{"comp", "block"}, {"blockid", Base64(std::string(length, '~'))}});
    taken_ids_.emplace(ValueOf(trial.query, "blockid"));
    trial.body.head = "?";
    AddScope(trial, target_);
    const absl::Status status = container_.Start(trial).Wait(context);
    if (RefusesIdLength(status)) continue;
    if (status.ok()) id_length_ = length;
    return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Blocks::NewId() {
  // Only ids of one byte can run out before the limit on blocks.
  for (size_t tries = 0; tries <= taken_ids_.size(); ++tries) {
    const uint64_t number = ids_drawn_++;
    std::string bytes;
    if (id_length_ >= kRoomyId) {
      // Some of Azure's own clients expect an id to be text.
      bytes = Hex(Sha256(Cat(writer_, number))).substr(0, id_length_);
    } else {
      // Two writers share a short id less often if each counts up from a random
      // start than if each id is random.
      bytes = Sha256(writer_).substr(0, id_length_);
      uint64_t carry = number;
      for (char& byte : bytes) {
        carry += static_cast<unsigned char>(byte);
        byte = static_cast<char>(carry % 256);
        carry /= 256;
      }
    }
    std::string id = Base64(bytes);
    if (taken_ids_.insert(id).second) return id;
  }
  return Error(MORTISE_RESOURCE_EXHAUSTED,
               "another tool has left blocks whose ids are too short for so "
               "many parts; raise part_mib, or remove the blob");
}

absl::StatusOr<std::string> Blocks::Complete(const Context& context) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("BlockList");
  // Another writer's block may have the id of one of these, and must not take
  // its place, as it could if the list asked for the latest.
  for (const std::string& id : kept_ids_)
    list.append_child("Committed").text() = id.c_str();
  for (const std::string& id : new_ids_)
    list.append_child("Uncommitted").text() = id.c_str();
  Request request = container_.For("PUT", target_.key, {{"comp", "blocklist"}});
  request.body.head = XmlText(document);
  request.Add("content-type", "application/xml");
  request.slow = true;
  AddTarget(request, target_);
  std::string version;
  const absl::Status status =
      container_.Start(std::move(request), VersionFromTag(version))
          .Wait(context);
  if (status.ok()) return version;
  if (!WereDiscarded(status)) return status;
  return WithPrefix(status,
                    "another writer's commit has discarded this one's blocks");
}

bool Blocks::WereDiscarded(const absl::Status& status) {
  return NameOf(status) == "InvalidBlockList";
}

}  // namespace mortise::azure
