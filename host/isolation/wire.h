// The messages between a host and its helper. Both are of one build, so the
// format is private and has no versions. Neither side trusts what it decodes.

#ifndef MORTISE_HOST_ISOLATION_WIRE_H_
#define MORTISE_HOST_ISOLATION_WIRE_H_

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "loader/provider.h"
#include "mortise/sdk/graph.h"
#include "operations/file_call.h"

namespace mortise::host {

// A request is a verb, the id of an object, and arguments.
enum class Verb : uint64_t {
  // To the other side itself, whose id is 0.
  kDescribe,
  kCreateFileSystem,
  kCreateDriver,
  kSetEnvironment,
  kLog,
  kCount,
  kFetchCredentials,
  kRelease,
  // To a filesystem and what it opens.
  kFileCall,  // Any operation of a filesystem itself. See file_calls.h.
  kReadAt,
  kReadRanges,
  kNext,
  kWrite,
  kSync,
  kCommit,
  // To a driver.
  kEnumerate,
  kOpenDevice,
  // To a device.
  kAllocate,
  kWriteMemory,
  kReadMemory,
  kCopyMemory,
  kPrepare,
  kLaunch,
  kSynchronize,
  kMemoryStats,
  kPrecision,
  kNewBlob,
  // To a device, for its compiler. Graphs and saved kernels go as blobs.
  kSelect,
  kCompile,
  kIdentify,
  kSave,
  kLoad,
  // To a blob: bytes that a helper holds, and that may be too many for a
  // message.
  kAppendToBlob,
  kReadBlob,
};

// Bulk data goes through this much shared memory at a time.
inline constexpr size_t kWindowSize = 4 << 20;
inline constexpr size_t kLongestMessage = 64 << 20;

using Extent = std::pair<uint64_t, uint64_t>;       // An offset and a size.
using WireOperand = std::pair<uint64_t, uint64_t>;  // An id and an offset.

// An output that a kernel has allocated during its launch.
struct LateOutput {
  uint64_t index = 0;
  Shape shape;
  uint64_t memory = 0;
};

// A Graph::Value, with the memory of a constant named by its id.
struct WireValue {
  TensorType type;
  int64_t kind = 0;
  WireOperand constant;
};

// The fields of each struct that is sent, listed once for both directions.
template <typename T, typename Archive>
void Fields(T& x, Archive& each) {
  using U = std::remove_const_t<T>;
  if constexpr (std::is_same_v<U, FileInfo>) {
    each(x.kind, x.size, x.modified_ns, x.version, x.volume_id, x.file_id,
         x.attributes);
  } else if constexpr (std::is_same_v<U, FileAttributes>) {
    each(x.mode, x.initial_mode, x.modified_ns, x.owner, x.properties,
         x.metadata, x.checksums, x.native, x.link_target, x.version_id);
  } else if constexpr (std::is_same_v<U, FileAttributes::Owner>) {
    each(x.user_id, x.group_id);
  } else if constexpr (std::is_same_v<U, Entry>) {
    each(x.name, x.info);
  } else if constexpr (std::is_same_v<U, ReadHints>) {
    each(x.access, x.version, x.size, x.first_offset, x.first_size,
         x.attributes);
  } else if constexpr (std::is_same_v<U, mortise_pair>) {
    each(x.name, x.value);
  } else if constexpr (std::is_same_v<U, OptionSpec>) {
    each(x.name, x.type, x.default_value, x.help, x.flags);
  } else if constexpr (std::is_same_v<U, OfferSpec>) {
    each(x.interface_id, x.name, x.options);
  } else if constexpr (std::is_same_v<U, Manifest>) {
    each(x.abi_version, x.min_abi_version, x.id, x.version, x.summary,
         x.offers);
  } else if constexpr (std::is_same_v<U, InstanceSpec>) {
    each(x.name, x.authority, x.options, x.validate);
  } else if constexpr (std::is_same_v<U, TensorType>) {
    each(x.dtype.code, x.dtype.bits, x.dtype.lanes, x.shape);
  } else if constexpr (std::is_same_v<U, Signature>) {
    each(x.op.name, x.op.attributes, x.inputs, x.outputs);
  } else if constexpr (std::is_same_v<U, MemoryStats>) {
    each(x.bytes_in_use, x.peak_bytes_in_use, x.bytes_limit);
  } else if constexpr (std::is_same_v<U, Precision>) {
    each(x.float32_factor_bits);
  } else if constexpr (std::is_same_v<U, LateOutput>) {
    each(x.index, x.shape, x.memory);
  } else if constexpr (std::is_same_v<U, WireValue>) {
    each(x.type, x.kind, x.constant);
  } else if constexpr (std::is_same_v<U, Graph::Node>) {
    each(x.op.name, x.op.attributes, x.inputs, x.outputs);
  } else {
    each(x.first, x.second);
  }
}

template <typename T>
concept WireNumber = std::is_integral_v<T> || std::is_enum_v<T>;

// Builds a message: encoder(a, b) appends a and b. Every number takes eight
// bytes, and text and lists have their length first.
class Encoder {
 public:
  template <typename... Values>
  Encoder& operator()(const Values&... values) {
    (Put(values), ...);
    return *this;
  }
  std::string& bytes() { return bytes_; }

 private:
  template <typename T>
  void Put(const T& value) {
    if constexpr (WireNumber<T>) {
      const auto number = static_cast<uint64_t>(value);
      bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      Put(value.size());
      bytes_ += value;
    } else if constexpr (requires { value.begin(); }) {
      Put(value.size());
      for (const auto& item : value) Put(item);
    } else {
      Fields(value, *this);
    }
  }
  template <typename T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  void Put(const std::shared_ptr<const FileAttributes>& attributes);
  void Put(double number) { Put(std::bit_cast<uint64_t>(number)); }
  void Put(mortise_string text) { Put(View(text)); }
  void Put(const FileCall::Fields& fields);
  void Put(const absl::Status& status);
  void Put(const Attribute& attribute);

  std::string bytes_;
};

// Reads a message: decoder(a, b) sets a and b. After the first thing that is
// malformed it gives zeros, so a caller need check ok() only at the end. The
// message must outlive the decoder and any string_view that it sets.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <typename... Values>
  Decoder& operator()(Values&... values) {
    (Get(values), ...);
    return *this;
  }
  bool ok() const { return ok_; }
  bool ok_and_done() const { return ok_ && rest_.empty(); }

 private:
  template <typename T>
  void Get(T& value) {
    if constexpr (WireNumber<T>) {
      const uint64_t number = Number();
      value = static_cast<T>(number);
      Expect(static_cast<uint64_t>(value) == number);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = Take(Number());  // A string_view points into the message.
    } else if constexpr (requires { value.begin(); }) {
      // Nothing is reserved, so a false count costs no more than was sent.
      for (uint64_t count = Number(); count > 0 && ok_; --count) {
        Get(value.emplace_back());
      }
    } else {
      Fields(value, *this);
    }
  }
  template <typename T>
  void Get(std::optional<T>& value) {
    bool present = false;
    Get(present);
    value.reset();
    if (present) Get(value.emplace(T{}));
  }
  void Get(std::shared_ptr<const FileAttributes>& attributes);
  void Get(FileAttributes::Pairs& pairs);
  void Get(double& number) { number = std::bit_cast<double>(Number()); }
  void Get(mortise_string& text) { text = ToC(Take(Number())); }
  // Reads into what the fields point to.
  void Get(FileCall::Fields& fields);
  void Get(Kind& kind);
  void Get(absl::Status& status);
  void Get(Attribute& attribute);
  // Reads the alternative of a variant that has this index.
  template <size_t Tried = 0, typename Variant>
  void GetAlternative(uint64_t index, Variant& value);

  uint64_t Number();
  std::string_view Take(uint64_t size);
  void Expect(bool condition) { ok_ = ok_ && condition; }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_WIRE_H_
