// A call to a filesystem as an object. Code that treats all operations alike,
// such as routing, tracing or sending a call to a helper process, is written
// once against this class. file_calls.h has a subclass for each operation.

#ifndef MORTISE_HOST_OPERATIONS_FILE_CALL_H_
#define MORTISE_HOST_OPERATIONS_FILE_CALL_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "base/capabilities.h"
#include "mortise/sdk/filesystem.h"
#include "operations/operation.h"

namespace mortise::host {

// It holds the arguments and, once it has run, the results. Text is borrowed
// from the caller, so a call must not outlive the function that was given it.
class FileCall {
 public:
  // A pointer to one argument or result, of a type that isolation can send.
  using Field =
      std::variant<uint64_t*, int64_t*, std::string_view*, std::string*,
                   std::vector<mortise_pair>*, std::vector<mortise_code>*,
                   ReadHints*, FileInfo*, FileAttributes*>;
  using Fields = std::vector<Field>;
  using Paths = absl::InlinedVector<std::string_view, 2>;

  explicit FileCall(const Operation& described) : operation(described) {}
  virtual ~FileCall() = default;

  // UNIMPLEMENTED, naming what is missing, unless a store with these
  // capabilities can do the call. A call with flags or modes overrides it.
  virtual absl::Status Check(uint64_t claimed) const {
    return Require(claimed, operation.capability);
  }

  // Makes the call on `fs` and keeps its results. It may be run again.
  virtual absl::Status Run(const Context& context, FileSystem& fs) = 0;

  // The arguments other than the paths, and the results other than a handle.
  virtual Fields Arguments() { return {}; }
  virtual Fields Results() { return {}; }

  // The only path, or the target of two.
  std::string_view path() const { return paths.back(); }
  // Whether there are as many paths as the operation takes.
  bool HasItsPaths() const;
  // Those of the paths that running the call may change, even if it fails.
  std::span<const std::string_view> ChangedPaths() const;

  const Operation& operation;
  Paths paths;

  // After a success, the one that `operation.opens` names is set. A layer may
  // replace it with a wrapper.
  std::unique_ptr<Reader> reader;
  std::unique_ptr<Writer> writer;
  std::unique_ptr<Cursor> cursor;

 protected:
  // Moves a result into its field, and gives its status.
  template <typename T>
  static absl::Status Keep(absl::StatusOr<T> result, T& field) {
    if (!result.ok()) return std::move(result).status();
    field = *std::move(result);
    return absl::OkStatus();
  }
};

// A call of the operation with this name, without arguments yet. Null if no
// operation of a filesystem has the name.
std::unique_ptr<FileCall> NewFileCall(std::string_view name);

// Whether any operation of a filesystem, its handles or a device has the name.
bool IsOperationName(std::string_view name);

// FAILED_PRECONDITION unless the table has the slots, and `claimed` the other
// bits, that each of the claimed capabilities needs.
absl::Status CheckClaims(const mortise_fs_table& table, uint64_t claimed);

}  // namespace mortise::host

#endif  // MORTISE_HOST_OPERATIONS_FILE_CALL_H_
