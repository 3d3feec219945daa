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
mortise_write_options ToC(const WriteOptions& options);
WriteOptions FromC(const mortise_write_options* options);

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
