// What the validating tables share: tracked handles, and one checked call.

#ifndef MORTISE_HOST_LAYERS_VALIDATE_CALL_H_
#define MORTISE_HOST_LAYERS_VALIDATE_CALL_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstring>
#include <set>
#include <span>
#include <vector>

#include "base/rules.h"
#include "internal/crossing.h"
#include "layers/validate.h"
#include "mortise/graph.h"
#include "mortise/sdk/fork.h"

namespace mortise::host::validate {

// The instance whose calls are checked. Only one of the two tables is filled
// in.
struct Target {
  Validation validation;
  mortise_fs_table fs{};
  mortise_device_table device{};
  uint64_t capabilities = 0;
};

// The record that the caller holds in place of one of the callee's handles.
struct Tracked {
  using Range = std::pair<uint64_t, uint64_t>;  // An offset and a size.
  struct Constant {
    Tracked* memory;
    Range range;
  };

  Validator* validator = nullptr;
  std::shared_ptr<const Target> target;  // Null once released.
  void* handle = nullptr;
  Tracked* parent = nullptr;
  ProcessStamp stamp;
  std::atomic<bool> released = false;
  std::atomic<int> children = 0;
  std::atomic<int> calls = 0;

  bool finished = false;        // A writer that may only be released.
  uint64_t flags = 0;           // Of a cursor.
  std::string name_start;       // Of a cursor that lists by prefix.
  std::vector<uint64_t> sizes;  // Of memory, or of a kernel's operands.
  mortise_graph_table graph{};  // Of a device that has a compiler.
  // Of memory: whether `borrow` gave it, and the ranges in it that are
  // constants of kernels.
  bool borrowed = false;
  std::multiset<Range> constant_ranges;
  // Of a kernel that was compiled. For any other, both are empty.
  std::vector<int64_t> overwritten;
  std::vector<Constant> constants;
};

inline Tracked* Of(void* handle) { return static_cast<Tracked*>(handle); }

// Makes the record for a new handle. `parent` is null for an instance.
Tracked* Track(std::shared_ptr<const Target> target, void* handle,
               Tracked* parent);

enum class Threads { kAny, kOneAtATime };

// One call on a tracked handle, from its start to its end. Making it checks
// that the handle is not released, and that no other call is under way where
// `threads` forbids that.
class Visit {
 public:
  // `call` is null for a function that cannot fail, or if the caller gave none.
  Visit(mortise_call* call, std::string_view function, void* handle,
        Threads threads);
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  // Whether the caller has broken a rule by making this call. If so, that has
  // been reported, and target() must not be used.
  bool refused() const { return refused_; }
  Tracked& tracked() const { return *tracked_; }
  const Target& target() const {
    assert(target_);
    return *target_;
  }

  // Reports a breach and gives the code to return.
  mortise_code Breach(Rule rule, std::string_view what) const;

  // Calls a slot of the callee's table on its handle, and checks the status.
  template <typename Table, typename CHandle, typename... Parameters,
            typename... Arguments>
  mortise_code Call(mortise_code (*Table::*slot)(mortise_call*, CHandle*,
                                                 Parameters...),
                    Arguments... arguments) const {
    if (refused_) return MORTISE_INTERNAL;
    const auto function = TableOf<Table>().*slot;
    if (!function) {
      return ReportStatus(call_,
                          Error(MORTISE_UNIMPLEMENTED,
                                "the plugin does not have this operation"));
    }
    return ValidateCall(
        target_->validation, function_, call_, [&](mortise_call* call) {
          return function(call, static_cast<CHandle*>(tracked_->handle),
                          arguments...);
        });
  }

  // Hands the caller a tracked handle for one that the callee has made.
  template <typename CHandle>
  mortise_code Adopt(CHandle* made, CHandle** out) const {
    if (!made) return Breach(Rule::kOutputSet, "gave OK and no handle");
    *out = reinterpret_cast<CHandle*>(Track(target_, made, tracked_));
    return MORTISE_OK;
  }

  // Releases this visit's handle through `release`, if the caller may.
  void Release(absl::FunctionRef<void(void* handle)> release);

 private:
  template <typename Table>
  const Table& TableOf() const {
    if constexpr (std::is_same_v<Table, mortise_fs_table>) {
      return target_->fs;
    } else if constexpr (std::is_same_v<Table, mortise_graph_table>) {
      return tracked_->graph;
    } else {
      return target_->device;
    }
  }

  mortise_call* call_;
  std::string_view function_;
  Tracked* tracked_;
  std::shared_ptr<const Target> target_;
  bool counted_ = false;
  bool refused_ = true;
};

// Releases a handle through a slot that takes nothing else.
template <auto Table, auto Slot, typename CHandle>
void ReleaseThrough(CHandle* handle) {
  Visit visit(nullptr, "release", handle, Threads::kOneAtATime);
  visit.Release([&](void* own) {
    const auto release = visit.target().*Table.*Slot;
    if (release) release(static_cast<CHandle*>(own));
  });
}

template <auto Table, typename CHandle>
const void* FindInterface(CHandle* handle, mortise_string id, void** self) {
  const Visit visit(nullptr, "find_interface", handle, Threads::kAny);
  if (visit.refused()) return nullptr;
  const auto find = (visit.target().*Table).find_interface;
  return find ? find(static_cast<CHandle*>(visit.tracked().handle), id, self)
              : nullptr;
}

inline constexpr char kGuardByte = '\xa5';
inline constexpr size_t kGuardSize = 64;
bool GuardIsWhole(const char* guard);

// An out-struct with guard bytes after it. With a smaller size it is the struct
// of an earlier revision, and its later fields are guard bytes too.
template <typename Struct>
struct Guarded {
  explicit Guarded(uint64_t shown = sizeof(Struct)) : size(shown) {
    guard.fill(kGuardByte);
    value.struct_size = size;
    std::ranges::fill(LaterFields(), kGuardByte);
  }
  // Call it once. It leaves `value` as a struct of this revision, whose later
  // fields are zero.
  mortise_code Check(const Visit& visit) {
    const bool whole = value.struct_size == size &&
                       GuardIsWhole(guard.data()) &&
                       std::ranges::count(LaterFields(), kGuardByte) ==
                           std::ssize(LaterFields());
    value.struct_size = sizeof value;
    std::ranges::fill(LaterFields(), 0);
    if (whole) return MORTISE_OK;
    return visit.Breach(Rule::kOutStruct,
                        "changed struct_size or wrote beyond it");
  }
  // Gives the caller what was set, within the caller's own size.
  void CopyTo(Struct* out) const {
    const uint64_t room = out->struct_size;
    std::memcpy(out, &value, std::min<uint64_t>(room, sizeof value));
    out->struct_size = room;
  }
  std::span<char> LaterFields() {
    return {reinterpret_cast<char*>(&value) + size, sizeof value - size};
  }

  const uint64_t size;
  Struct value = NewStruct<Struct>();
  std::array<char, kGuardSize> guard;
};

// Stands in for the caller's buffer, with guard bytes after it. A large buffer
// is passed on as it is.
class GuardedBytes {
 public:
  GuardedBytes(void* data, uint64_t size);
  void* data() { return copy_.empty() ? data_ : copy_.data(); }
  // Copies `count` bytes to the caller, unless the guard was touched.
  bool Deliver(uint64_t count) const;

 private:
  void* data_;
  std::vector<char> copy_;
};

}  // namespace mortise::host::validate

#endif  // MORTISE_HOST_LAYERS_VALIDATE_CALL_H_
