// The allocator, the slots that it hands out, and the ops that only make or
// rearrange storages and views.

#include <ATen/EmptyTensor.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "shim.h"

namespace mortise::torch_shim {

struct Slot {
  Content content;
  void* address;
  size_t size;
  c10::DeviceIndex index;
  std::atomic<bool> is_watched = false;
};

namespace {

using c10::CachingAllocator::Stat;

// Guards every slot's content, and the next three. It is never held for long:
// no tensor is released under it.
std::mutex slots_mutex;
Stat allocated[kMostDevices];
uint64_t next_address = 0;
auto& slots_by_address = *new std::unordered_map<const void*, Slot*>;

// Libraries compare data pointers to find shared weights, so each storage has a
// range of its own. No processor maps these addresses.
constexpr uint64_t kFirstAddress = uint64_t{1} << 62;
constexpr uint64_t kAlignment = 64;

void DeleteSlot(void* context) {
  const std::unique_ptr<Slot> slot(static_cast<Slot*>(context));
  const std::lock_guard lock(slots_mutex);
  allocated[slot->index].decrease(slot->size);
  slots_by_address.erase(slot->address);
}

c10::DataPtr Allocate(c10::DeviceIndex index, size_t size) {
  TORCH_CHECK_WITH(OutOfMemoryError, size < (uint64_t{1} << 48),
                   "no device has room for ", size, " bytes");
  auto* slot = new Slot{{}, nullptr, size, index};
  const std::lock_guard lock(slots_mutex);
  allocated[index].increase(size);
  const uint64_t address = kFirstAddress + next_address % (kFirstAddress / 2);
  next_address += (size / kAlignment + 1) * kAlignment;
  if (size) {
    slot->address = reinterpret_cast<void*>(address);
    slots_by_address[slot->address] = slot;
  }
  return {slot->address, slot, DeleteSlot, c10::Device(kType, index)};
}

class SlotAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    return Allocate(Resolve(-1), size);
  }
  void copy_data(void*, const void*, size_t) const override {
    TORCH_CHECK(false, "a mortise storage has no address to copy from");
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(
      c10::DeviceIndex index) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    const Stat& bytes = allocated[Resolve(index)];
    const std::lock_guard lock(slots_mutex);
    stats.allocated_bytes[0] = stats.reserved_bytes[0] = bytes;
    stats.active_bytes[0] = stats.requested_bytes[0] = bytes;
    return stats;
  }
  void resetAccumulatedStats(c10::DeviceIndex index) override {
    Stat& bytes = allocated[Resolve(index)];
    const std::lock_guard lock(slots_mutex);
    bytes.reset_accumulated();
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    Stat& bytes = allocated[Resolve(index)];
    const std::lock_guard lock(slots_mutex);
    bytes.reset_peak();
  }
};

SlotAllocator* const allocator = new SlotAllocator;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

Slot* SlotOf(const c10::Storage& storage) {
  if (!storage) return nullptr;
  if (auto* slot = storage.data_ptr().cast_context<Slot>(DeleteSlot))
    return slot;
  // PyTorch pickles a storage through another that it lays over the address.
  static Slot* const of_nothing = new Slot{};
  if (storage.nbytes() == 0) return of_nothing;
  const std::lock_guard lock(slots_mutex);
  const auto found = slots_by_address.find(storage.data());
  const bool is_whole = found != slots_by_address.end() &&
                        found->second->size == storage.nbytes() &&
                        found->second->index == storage.device().index();
  return is_whole ? found->second : nullptr;
}

c10::Device DeviceForEmpty(std::optional<c10::Device> device,
                           std::optional<bool> pinned) {
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  return {kType, Resolve(device ? device->index() : -1)};
}

at::Tensor Empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout>, std::optional<c10::Device> device,
                 std::optional<bool> pinned,
                 std::optional<c10::MemoryFormat> format) {
  const c10::DeviceGuard guard(DeviceForEmpty(device, pinned));
  return at::detail::empty_generic(sizes, allocator, kKeys,
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor EmptyStrided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        std::optional<c10::ScalarType> dtype,
                        std::optional<c10::Layout>,
                        std::optional<c10::Device> device,
                        std::optional<bool> pinned) {
  return NewTensor(DeviceForEmpty(device, pinned).index(),
                   c10::dtype_or_default(dtype), sizes, strides);
}

// For the ops whose CPU kernels touch no data.
void AsOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

// The CPU's kernels would grow a storage by copying from its address, so the
// next two grow it first.
void Reserve(const c10::Storage& storage, const at::Tensor& tensor,
             c10::IntArrayRef sizes, c10::IntArrayRef strides, int64_t offset) {
  at::detail::check_size_nonnegative(sizes);
  TORCH_CHECK(offset >= 0, "Tensor: invalid storage offset ", offset);
  if (c10::multiply_integers(sizes) == 0) return;
  const size_t item = tensor.itemsize();
  const size_t size =
      strides.empty()
          ? at::detail::computeStorageNbytesContiguous(sizes, item, offset)
          : at::detail::computeStorageNbytes(sizes, strides, item, offset);
  if (size > storage.nbytes()) ResizeStorage(storage, size);
}

void Resize(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, 3);
  const at::Tensor& self = arguments[0].toTensor();
  const auto sizes = arguments[1].toDimVector();
  if (self.sizes() != c10::IntArrayRef(sizes)) {
    Reserve(self.storage(), self, sizes, {}, self.storage_offset());
  }
  AsOnCpu(op, stack);
}

void SetStorage(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto arguments = torch::jit::last(*stack, 5);
  const at::Tensor& self = arguments[0].toTensor();
  const c10::Storage storage = arguments[1].toStorage();
  TORCH_CHECK(storage.device() == self.device(),
              "Attempted to set the storage of a tensor on device \"",
              self.device(), "\" to a storage on different device \"",
              storage.device(), "\"");
  const auto sizes = arguments[3].toDimVector();
  const auto strides = arguments[4].toDimVector();
  const int64_t offset = arguments[2].toInt();
  Reserve(storage, self, sizes, strides, offset);
  // Without strides, the CPU's kernel keeps the old ones if the sizes are
  // equal.
  if (strides.empty() && self.sizes() == c10::IntArrayRef(sizes)) {
    Reserve(storage, self, sizes, self.strides(), offset);
  }
  AsOnCpu(op, stack);
}

at::Tensor& SetEmpty(at::Tensor& self) {
  const at::Tensor empty =
      NewTensor(self.device().index(), self.scalar_type(), {0}, {1});
  return self.set_(empty.storage(), 0, {0}, {1});
}

void RecordStream(at::Tensor&, c10::Stream) {}

// This lets Module.to keep each Parameter object and swap its data, as it does
// for CUDA. Otherwise it makes new ones, which unties shared weights.
bool CanSwapData(const at::Tensor& self, const at::Tensor& from) {
  const auto is_plain = [](const at::Tensor& tensor) {
    const c10::DispatchKeySet keys = tensor.key_set();
    return keys.has(c10::DispatchKey::Dense) && !tensor.is_meta();
  };
  return is_plain(self) && is_plain(from);
}

}  // namespace

Slot* SlotOf(const c10::TensorImpl& tensor) {
  return SlotOf(tensor.unsafe_storage());
}

Content Load(const Slot& slot) {
  const std::lock_guard lock(slots_mutex);
  return Content::Share(slot.content.get());
}

bool IsWatched(const Slot& slot) { return slot.is_watched; }

bool Commit(std::span<const Write> writes) {
  c10::SmallVector<Content, 4> replaced;
  const std::lock_guard lock(slots_mutex);
  for (const Write& write : writes) {
    if (write.slot->content.get() != write.expected) return false;
  }
  for (const Write& write : writes) {
    replaced.push_back(std::move(write.slot->content));
    write.slot->content = Content::Share(write.content);
  }
  return true;
}

void ResizeStorage(const c10::Storage& storage, size_t size) {
  const Slot* slot = SlotOf(storage);
  TORCH_CHECK(slot && storage.resizable(),
              "Trying to resize storage that is not resizable");
  c10::DataPtr pointer = Allocate(slot->index, size);
  if (size) static_cast<Slot*>(pointer.get_context())->content = Load(*slot);
  storage.set_data_ptr_noswap(std::move(pointer));
  storage.set_nbytes(size);
}

at::Tensor NewTensor(c10::DeviceIndex index, c10::ScalarType dtype,
                     c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  const c10::DeviceGuard guard(c10::Device(kType, index));
  return at::detail::empty_strided_generic(sizes, strides, allocator, kKeys,
                                           dtype);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using torch::CppFunction;
  c10::SetAllocator(kType, allocator);
  pthread_atfork([] { slots_mutex.lock(); }, [] { slots_mutex.unlock(); },
                 [] { slots_mutex.unlock(); });
  library.impl("empty.memory_format", Empty);
  library.impl("empty_strided", EmptyStrided);
  library.impl("resize_", CppFunction::makeFromBoxedFunction<Resize>());
  library.impl("set_", SetEmpty);
  library.impl("set_.source_Storage_storage_offset",
               CppFunction::makeFromBoxedFunction<SetStorage>());
  library.impl("record_stream", RecordStream);
  library.impl("_has_compatible_shallow_copy_type", CanSwapData);
  for (const char* name : {"as_strided", "view", "_reshape_alias", "unfold",
                           "view_as_real", "view_as_complex", "is_set_to",
                           "set_.source_Storage", "set_.source_Tensor"}) {
    library.impl(name, CppFunction::makeFromBoxedFunction<AsOnCpu>());
  }
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", CanSwapData);
}

// Gives a reference to the content of a tensor's storage, or null.
MORTISE_TORCH_API mortise_tensor* mortise_torch_load(c10::TensorImpl* tensor) {
  const Slot* slot = SlotOf(*tensor);
  return slot ? Load(*slot).Release() : nullptr;
}

MORTISE_TORCH_API void mortise_torch_watch(c10::TensorImpl* tensor,
                                           bool is_watched) {
  if (Slot* slot = SlotOf(*tensor)) slot->is_watched = is_watched;
}

// Commit, for `count` triples: a TensorImpl, and the expected and new content.
MORTISE_TORCH_API bool mortise_torch_commit(void** triples, int64_t count) {
  c10::SmallVector<Write, 4> writes;
  for (void** at = triples; at < triples + 3 * count; at += 3) {
    writes.push_back({SlotOf(*static_cast<c10::TensorImpl*>(at[0])),
                      static_cast<mortise_tensor*>(at[1]),
                      static_cast<mortise_tensor*>(at[2])});
  }
  return Commit({writes.data(), writes.size()});
}

}  // namespace mortise::torch_shim
