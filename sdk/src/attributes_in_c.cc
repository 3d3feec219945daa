// FileAttributes as the C struct, and back.

#include <algorithm>

#include "internal/conversions.h"

namespace mortise {
namespace {

FileAttributes::Pairs PairsFromC(mortise_pairs pairs) {
  FileAttributes::Pairs copied;
  for (const mortise_pair& pair : std::span(pairs.items, pairs.count))
    copied.emplace(View(pair.name), View(pair.value));
  return copied;
}

// A number that does not fit becomes one that no store accepts.
uint32_t Narrowed(uint64_t number) {
  return static_cast<uint32_t>(std::min<uint64_t>(number, UINT32_MAX));
}

}  // namespace

AttributesInC::AttributesInC(const FileAttributes& from)
    : attributes_(NewStruct<mortise_file_attributes>()) {
  attributes_.present = from.present();
  attributes_.mode = from.mode.value_or(0);
  attributes_.initial_mode = from.initial_mode.value_or(0);
  attributes_.modified_ns = from.modified_ns.value_or(0);
  if (from.owner) {
    attributes_.user_id = from.owner->user_id;
    attributes_.group_id = from.owner->group_id;
  }
  attributes_.properties = Lend(from.properties);
  attributes_.metadata = Lend(from.metadata);
  attributes_.checksums = Lend(from.checksums);
  attributes_.native = Lend(from.native);
  if (from.link_target) attributes_.link_target = ToC(*from.link_target);
  if (from.version_id) attributes_.version_id = ToC(*from.version_id);
}

mortise_pairs AttributesInC::Lend(
    const std::optional<FileAttributes::Pairs>& pairs) {
  if (!pairs) return {};
  std::vector<mortise_pair>& array = arrays_.emplace_back();
  for (const auto& [name, value] : *pairs)
    array.push_back({ToC(name), ToC(value)});
  return {array.data(), array.size()};
}

FileAttributes FromC(const mortise_file_attributes* attributes) {
  const mortise_file_attributes from = ReadStruct(attributes);
  const auto has = [&](uint64_t bit) { return (from.present & bit) != 0; };
  FileAttributes to;
  if (has(MORTISE_FILE_MODE)) to.mode = Narrowed(from.mode);
  if (has(MORTISE_FILE_INITIAL_MODE))
    to.initial_mode = Narrowed(from.initial_mode);
  if (has(MORTISE_FILE_TIME)) to.modified_ns = from.modified_ns;
  if (has(MORTISE_FILE_OWNER))
    to.owner = {Narrowed(from.user_id), Narrowed(from.group_id)};
  if (has(MORTISE_FILE_PROPERTIES)) to.properties = PairsFromC(from.properties);
  if (has(MORTISE_FILE_METADATA)) to.metadata = PairsFromC(from.metadata);
  if (has(MORTISE_FILE_CHECKSUMS)) to.checksums = PairsFromC(from.checksums);
  if (has(MORTISE_FILE_NATIVE)) to.native = PairsFromC(from.native);
  if (has(MORTISE_FILE_LINK_TARGET)) to.link_target = View(from.link_target);
  if (has(MORTISE_FILE_VERSION_ID)) to.version_id = View(from.version_id);
  return to;
}

absl::StatusOr<FileAttributes> GivenFromC(
    const mortise_file_attributes* attributes) {
  FileAttributes given = FromC(attributes);
  const uint64_t unknown = ReadStruct(attributes).present & ~given.present();
  if (unknown == 0) return given;
  return Error(MORTISE_UNIMPLEMENTED, "unknown attributes 0x",
               absl::Hex(unknown));
}

mortise_buffer AttributesToBuffer(
    std::shared_ptr<const FileAttributes> attributes) {
  struct Lent {
    std::shared_ptr<const FileAttributes> attributes;
    AttributesInC in_c{*attributes};
  };
  auto* lent = new Lent{std::move(attributes)};
  return {lent->in_c.get(), sizeof(mortise_file_attributes), lent,
          [](void* owner) { delete static_cast<Lent*>(owner); }};
}

}  // namespace mortise
