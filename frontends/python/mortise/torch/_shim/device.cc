// The registered devices, and what PyTorch asks of any accelerator: a guard,
// streams and events, generators, and pinned memory.

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>

#include "shim.h"

namespace mortise::torch_shim {
namespace {

int64_t Now() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// Like CUDA's, it is a seed and an offset. Place.seed in _values.py hands the
// pair to a stateless op, and advances the offset.
class SeedGenerator final : public c10::GeneratorImpl {
 public:
  SeedGenerator(c10::DeviceIndex index, uint64_t seed, uint64_t offset = 0)
      : GeneratorImpl({kType, index},
                      c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        seed_(seed),
        offset_(offset) {}

  void set_current_seed(uint64_t seed) override {
    seed_ = seed;
    offset_ = 0;
  }
  void set_offset(uint64_t offset) override { offset_ = offset; }
  uint64_t get_offset() const override { return offset_; }
  uint64_t current_seed() const override { return seed_; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return seed_;
  }

  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    uint64_t pair[2];
    TORCH_CHECK(state.numel() == sizeof pair, "RNG state is wrong size");
    std::memcpy(pair, state.data(), sizeof pair);
    seed_ = pair[0];
    offset_ = pair[1];
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const uint64_t pair[] = {seed_, offset_};
    const at::Tensor state = at::empty({sizeof pair}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), pair, sizeof pair);
    return state.getIntrusivePtr();
  }

 private:
  SeedGenerator* clone_impl() const override {
    return new SeedGenerator(device().index(), seed_, offset_);
  }

  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> offset_;
};

struct Registered {
  Place place;
  at::Generator generator;
};

// An entry is complete before the count includes it, and never changes.
const Registered* devices[kMostDevices];
std::atomic<c10::DeviceIndex> device_count = 0;
thread_local c10::DeviceIndex current_device = 0;

void Synchronize(c10::DeviceIndex index) {
  const Place& place = PlaceAt(index);
  Call call(place);
  call.Check(runtime->synchronize(call.get(), place.pointer));
}

struct Event {
  c10::DeviceIndex index;
  int64_t time_ns;
};

// A device runs its work in order, so all of its streams are one.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kType; }
  c10::DeviceIndex deviceCount() const noexcept override {
    return device_count;
  }

  c10::Device getDevice() const override { return {kType, current_device}; }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kType, std::exchange(current_device, Resolve(device.index()))};
  }
  void setDevice(c10::Device device) const override { exchangeDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device = device.index();
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, {kType, Resolve(device.index())});
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return getStream(device);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override {
    return getStream(device);
  }
  c10::Stream getNewStream(c10::Device device, int) const override {
    return getStream(device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return getStream(stream.device());
  }
  bool queryStream(const c10::Stream& stream) const override {
    synchronizeStream(stream);
    return true;
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    Synchronize(stream.device_index());
  }
  void synchronizeDevice(c10::DeviceIndex index) const override {
    Synchronize(index);
  }

  // An event that is timed waits for the work before it.
  void record(void** event, const c10::Stream& stream, c10::DeviceIndex,
              c10::EventFlag flag) const override {
    if (flag != c10::EventFlag::PYTORCH_DEFAULT) synchronizeStream(stream);
    if (!*event) *event = new Event;
    *static_cast<Event*>(*event) = {stream.device_index(), Now()};
  }
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void* event) const override {
    synchronizeEvent(event);
    return true;
  }
  void synchronizeEvent(void* event) const override {
    if (event) Synchronize(static_cast<Event*>(event)->index);
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK(start && end, "Both events must be recorded");
    return 1e-6 * static_cast<double>(static_cast<Event*>(end)->time_ns -
                                      static_cast<Event*>(start)->time_ns);
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    delete static_cast<Event*>(event);
  }
};

// Ordinary memory, which is only remembered as pinned. PyTorch pins for
// whatever accelerator it has, even in a program that keeps to the CPU.
class PinnedAllocator final : public c10::Allocator {
 public:
  static PinnedAllocator& Get() {
    static auto* const instance = new PinnedAllocator;
    return *instance;
  }

  c10::DataPtr allocate(size_t size) override {
    c10::DataPtr memory = c10::GetDefaultCPUAllocator()->allocate(size);
    void* const data = memory.get();
    const std::lock_guard lock(mutex_);
    if (data) blocks_[data] = {std::move(memory), size};
    return {data, data, Free, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }

  bool Holds(const void* data) {
    const std::lock_guard lock(mutex_);
    auto block = blocks_.upper_bound(data);
    if (block == blocks_.begin()) return false;
    --block;
    return data < static_cast<const char*>(block->first) + block->second.size;
  }

 private:
  struct Block {
    c10::DataPtr memory;
    size_t size;
  };

  // A DataLoader forks its workers while another thread pins.
  PinnedAllocator() {
    pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                   [] { Get().mutex_.unlock(); });
  }

  static void Free(void* data) {
    const std::lock_guard lock(Get().mutex_);
    Get().blocks_.erase(data);
  }

  std::mutex mutex_;  // Guards blocks_.
  std::map<const void*, Block> blocks_;
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count > 0; }
  bool hasPrimaryContext(c10::DeviceIndex index) const override {
    return index < device_count;
  }
  c10::DeviceIndex deviceCount() const override { return device_count; }
  c10::DeviceIndex getCurrentDevice() const override { return current_device; }
  void setCurrentDevice(c10::DeviceIndex index) const override {
    exchangeDevice(index);
  }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    return std::exchange(current_device, Resolve(index));
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override {
    return exchangeDevice(index);
  }

  const at::Generator& getDefaultGenerator(
      c10::DeviceIndex index) const override {
    return devices[Resolve(index)]->generator;
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return at::make_generator<SeedGenerator>(Resolve(index),
                                             c10::default_rng_seed_val);
  }

  bool isPinnedPtr(const void* data) const override {
    return PinnedAllocator::Get().Holds(data);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override {
    return &PinnedAllocator::Get();
  }
  void resizePrivateUse1Bytes(const c10::Storage& storage,
                              size_t size) const override {
    ResizeStorage(storage, size);
  }
};

at::Generator DefaultGenerator(int64_t index) {
  return devices[Resolve(static_cast<c10::DeviceIndex>(index))]->generator;
}

}  // namespace

c10::DeviceIndex CurrentDevice() { return current_device; }

c10::DeviceIndex Resolve(c10::DeviceIndex index) {
  if (index < 0) index = current_device;
  TORCH_CHECK(index < device_count, "there is no device mortise:", int{index},
              ": use one that mortise.torch.register has given");
  return index;
}

const Place& PlaceAt(c10::DeviceIndex index) {
  return devices[Resolve(index)]->place;
}

Call::Call(const Place& place)
    : call_{
          .struct_size = sizeof call_,
          .self = this,
          .deadline_ns =
              place.timeout_ns ? Now() + place.timeout_ns : MORTISE_NO_DEADLINE,
          .check = [](const mortise_call* call) -> mortise_code {
            const bool is_late = call->deadline_ns != MORTISE_NO_DEADLINE &&
                                 Now() >= call->deadline_ns;
            return is_late ? MORTISE_DEADLINE_EXCEEDED : MORTISE_OK;
          },
          .set_message =
              [](mortise_call* call, mortise_string text) {
                static_cast<Call*>(call->self)
                    ->message_.assign(text.data, text.size);
              },
          .set_reason = [](mortise_call*, int32_t) {},
          .add_detail = [](mortise_call*, mortise_string, mortise_string) {},
          .set_retry_after = [](mortise_call*, int64_t) {},
      } {}

void Call::Check(mortise_code code) const {
  TORCH_CHECK_WITH(OutOfMemoryError, code != MORTISE_RESOURCE_EXHAUSTED,
                   message_);
  TORCH_CHECK_NOT_IMPLEMENTED(code != MORTISE_UNIMPLEMENTED, message_);
  TORCH_CHECK(code == MORTISE_OK, message_);
}

TORCH_LIBRARY_FRAGMENT(mortise, library) {
  c10::impl::DeviceGuardImplRegistrar(kType, new Guard);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  library.def("default_generator", DefaultGenerator);
}

// Gives the new device's index, or -1 if there are too many. Calls must not
// overlap. The place stays open for good.
MORTISE_TORCH_API int64_t mortise_torch_add_device(const mortise_runtime* table,
                                                   mortise_place* place,
                                                   int64_t timeout_ns,
                                                   uint64_t seed) {
  const c10::DeviceIndex index = device_count;
  if (index == kMostDevices) return -1;
  if (!runtime) runtime = table;
  runtime->retain_place(place);
  devices[index] = new Registered{
      {place, timeout_ns}, at::make_generator<SeedGenerator>(index, seed)};
  ++device_count;
  return index;
}

}  // namespace mortise::torch_shim
