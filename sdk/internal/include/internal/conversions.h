// The conversions between C structs and C++ values that only the SDK and the
// host need. A vendor's plugin does not see them.

#ifndef MORTISE_SDK_INTERNAL_CONVERSIONS_H_
#define MORTISE_SDK_INTERNAL_CONVERSIONS_H_

#include "mortise/sdk/composite.h"
#include "mortise/sdk/filesystem.h"

namespace mortise {

// Gives a reference to one struct of an array, whose stride is the first
// element's struct_size. Touch only fields that every revision of it has.
template <typename Struct>
Struct& ElementAt(Struct* array, uint64_t index) {
  return *reinterpret_cast<Struct*>(reinterpret_cast<char*>(array) +
                                    index * array->struct_size);
}

// The result of a ToC points into its argument, which must outlive it.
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

// Makes the buffer for mortise_file_info::attributes. It shares ownership of
// `attributes` until it is released.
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

// Wraps a composite device's C table. The caller must have checked that the
// table has its required slots.
std::unique_ptr<Composite> Import(const mortise_composite_table* table,
                                  Handle<mortise_composite> composite);

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_CONVERSIONS_H_
