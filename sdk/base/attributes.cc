#include "mortise/sdk/attributes.h"

namespace mortise {
namespace {

// Calls visit(bit, field) for each attribute.
template <typename Attributes, typename Visitor>
void ForEachAttribute(Attributes& attributes, Visitor visit) {
  visit(MORTISE_FILE_MODE, attributes.mode);
  visit(MORTISE_FILE_INITIAL_MODE, attributes.initial_mode);
  visit(MORTISE_FILE_TIME, attributes.modified_ns);
  visit(MORTISE_FILE_OWNER, attributes.owner);
  visit(MORTISE_FILE_PROPERTIES, attributes.properties);
  visit(MORTISE_FILE_METADATA, attributes.metadata);
  visit(MORTISE_FILE_CHECKSUMS, attributes.checksums);
  visit(MORTISE_FILE_NATIVE, attributes.native);
  visit(MORTISE_FILE_LINK_TARGET, attributes.link_target);
  visit(MORTISE_FILE_VERSION_ID, attributes.version_id);
}

}  // namespace

uint64_t FileAttributes::present() const {
  uint64_t bits = 0;
  ForEachAttribute(*this, [&](uint64_t bit, const auto& field) {
    if (field) bits |= bit;
  });
  return bits;
}

FileAttributes FileAttributes::Only(uint64_t bits) const {
  FileAttributes kept = *this;
  ForEachAttribute(kept, [&](uint64_t bit, auto& field) {
    if (!(bits & bit)) field.reset();
  });
  return kept;
}

}  // namespace mortise
