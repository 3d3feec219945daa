// Between C structs and C++ values, where only the SDK and the host need that.

#ifndef MORTISE_SDK_INTERNAL_CONVERSIONS_H_
#define MORTISE_SDK_INTERNAL_CONVERSIONS_H_

#include "mortise/sdk/composite.h"
#include "mortise/sdk/filesystem.h"

namespace mortise {

// One struct of an array, in place, for setting a field that it is known to
// have.
template <typename Struct>
Struct& ElementAt(Struct* array, uint64_t index) {
  return *reinterpret_cast<Struct*>(reinterpret_cast<char*>(array) +
                                    index * array->struct_size);
}

// A C struct points into the value that it was made from.
mortise_entry ToC(const Entry& entry);
Entry FromC(const mortise_entry* entry);
mortise_read_hints ToC(const ReadHints& hints);
ReadHints FromC(const mortise_read_hints* hints);

// Reads the attributes that a store reports, and passes over unknown ones.
FileAttributes FromC(const mortise_file_attributes* attributes);
// Reads those that a caller gives, and refuses unknown ones. NULL gives none.
absl::StatusOr<FileAttributes> GivenFromC(
    const mortise_file_attributes* attributes);
absl::StatusOr<WriteOptions> GivenFromC(const mortise_write_options* options);

// For mortise_file_info::attributes. The buffer shares ownership.
mortise_buffer AttributesToBuffer(
    std::shared_ptr<const FileAttributes> attributes);

// The classes below hold a C struct and the arrays that it points to. Its text
// points into the value that it was made from, which must outlive it.

class AttributesInC {
 public:
  explicit AttributesInC(const FileAttributes& attributes);
  AttributesInC(const AttributesInC&) = delete;
  AttributesInC& operator=(const AttributesInC&) = delete;
  const mortise_file_attributes* get() const { return &attributes_; }

 private:
  mortise_pairs Lend(const std::optional<FileAttributes::Pairs>& pairs);

  std::vector<std::vector<mortise_pair>> arrays_;
  mortise_file_attributes attributes_;
};

class WriteOptionsInC {
 public:
  explicit WriteOptionsInC(const WriteOptions& options);
  const mortise_write_options* get() const { return &options_; }

 private:
  AttributesInC attributes_;
  mortise_write_options options_;
};

class OpInC {
 public:
  explicit OpInC(const Op& op);
  OpInC(const OpInC&) = delete;
  OpInC& operator=(const OpInC&) = delete;
  const mortise_op* get() const { return &op_; }

 private:
  absl::InlinedVector<mortise_attribute, 2> attributes_;
  mortise_op op_;
};

// The table must have the required slots.
std::unique_ptr<Composite> Import(const mortise_composite_table* table,
                                  Handle<mortise_composite> composite);

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_CONVERSIONS_H_
