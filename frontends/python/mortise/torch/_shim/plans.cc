// Plans: what a lowering did for one signature, done again without Python.
// _recording.py writes them, as a list of 64-bit words in the order in which
// Plan's constructor reads it.

#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shim.h"

namespace mortise::torch_shim {
namespace {

class WordReader {
 public:
  explicit WordReader(const int64_t* words) : at_(words) {}

  int64_t Next() { return *at_++; }

  // A count, and then the items.
  c10::IntArrayRef List() {
    const int64_t count = Next();
    return {std::exchange(at_, at_ + count), static_cast<size_t>(count)};
  }

  // A size in bytes, and then the bytes, padded to whole words.
  mortise_string Bytes() {
    const auto size = static_cast<uint64_t>(Next());
    const int64_t* data = std::exchange(at_, at_ + (size + 7) / 8);
    return {reinterpret_cast<const char*>(data), size};
  }

 private:
  const int64_t* at_;
};

// Its tensors are in numbered registers: first the content of each argument
// that is on the device, and then the constants and the steps' outputs. It
// never changes, so threads share it.
class Plan {
 public:
  explicit Plan(c10::IntArrayRef words) : words_(words.vec()) {
    WordReader reader(words_.data());
    counter_ = reinterpret_cast<int64_t*>(reader.Next());
    index_ = static_cast<c10::DeviceIndex>(reader.Next());
    register_count_ = reader.Next();
    for (int64_t left = reader.Next(); left > 0; --left) {
      const int64_t number = reader.Next();
      constants_.emplace_back(
          number,
          Content::Share(reinterpret_cast<mortise_tensor*>(reader.Next())));
    }
    steps_.resize(reader.Next());
    for (Step& step : steps_) step = ReadStep(reader);
    writes_ = reader.List();
    results_.resize(reader.Next());
    for (Result& result : results_) {
      result = {static_cast<Kind>(reader.Next()), reader.Next(),
                static_cast<c10::ScalarType>(reader.Next()), reader.List(),
                reader.List()};
    }
  }

  bool Run(c10::ArrayRef<at::Tensor> tensors, c10::ArrayRef<Content> contents,
           Results& results) const {
    for (size_t i = 0; i < writes_.size(); i += 2) {
      const at::Tensor& target = tensors[writes_[i]];
      if (IsWatched(*SlotOf(*target.unsafeGetTensorImpl()))) return false;
    }
    Registers registers(register_count_, nullptr);
    // Those of the registers that the steps fill, and so own.
    c10::SmallVector<Content, 16> owned;
    owned.resize(register_count_);
    for (size_t i = 0; i < contents.size(); ++i) {
      registers[i] = contents[i].get();
    }
    for (const auto& [number, constant] : constants_) {
      registers[number] = constant.get();
    }
    for (const Step& step : steps_) {
      if (!RunStep(step, registers)) return false;
      for (const int64_t number : step.outputs) {
        owned[number] = Content::Adopt(registers[number]);
      }
      for (const int64_t number : step.last_uses) owned[number] = Content();
    }

    c10::SmallVector<Write, 4> writes;
    for (size_t i = 0; i < writes_.size(); i += 2) {
      writes.push_back({SlotOf(*tensors[writes_[i]].unsafeGetTensorImpl()),
                        contents[writes_[i]].get(), registers[writes_[i + 1]]});
    }
    for (const Result& result : results_) {
      results.push_back(Make(result, tensors, registers, writes));
    }
    if (!Commit({writes.data(), writes.size()})) return false;
    std::atomic_ref(*counter_).fetch_add(1, std::memory_order_relaxed);
    return true;
  }

 private:
  using Registers = c10::SmallVector<mortise_tensor*, 16>;

  struct Step {
    mortise_string op;
    std::vector<mortise_attribute> attributes;
    c10::IntArrayRef inputs;
    c10::IntArrayRef outputs;  // They are consecutive.
    c10::IntArrayRef last_uses;
  };

  enum class Kind { kNone, kInteger, kArgument, kNewTensor };

  struct Result {
    Kind kind;
    // The integer, the argument's register, or the new tensor's (-1 if empty).
    int64_t number;
    c10::ScalarType dtype;
    c10::IntArrayRef sizes;
    c10::IntArrayRef strides;
  };

  static Step ReadStep(WordReader& reader) {
    Step step{.op = reader.Bytes()};
    step.attributes.resize(reader.Next());
    for (mortise_attribute& attribute : step.attributes) {
      attribute.struct_size = sizeof attribute;
      attribute.name = reader.Bytes();
      attribute.kind = reader.Next();
      attribute.integer = reader.Next();
      attribute.real = std::bit_cast<double>(reader.Next());
      const mortise_string bytes = reader.Bytes();
      if (attribute.kind == MORTISE_ATTRIBUTE_INTEGERS) {
        attribute.integers = reinterpret_cast<const int64_t*>(bytes.data);
        attribute.integer_count = bytes.size / sizeof(int64_t);
      } else {
        attribute.text = bytes;
      }
    }
    step.inputs = reader.List();
    step.outputs = reader.List();
    step.last_uses = reader.List();
    return step;
  }

  // Gives false if the device refuses the data, such as an index out of range.
  bool RunStep(const Step& step, Registers& registers) const {
    Registers inputs;
    for (const int64_t number : step.inputs) {
      inputs.push_back(registers[number]);
    }
    const mortise_op op = {sizeof op, step.op, step.attributes.data(),
                           step.attributes.size()};
    const Place& place = PlaceAt(index_);
    Call call(place);
    const mortise_code code = runtime->execute(
        call.get(), place.pointer, &op, inputs.data(), inputs.size(),
        &registers[step.outputs.front()], step.outputs.size());
    if (code == MORTISE_INVALID_ARGUMENT) return false;
    call.Check(code);
    return true;
  }

  c10::IValue Make(const Result& result, c10::ArrayRef<at::Tensor> tensors,
                   const Registers& registers,
                   c10::SmallVectorImpl<Write>& writes) const {
    if (result.kind == Kind::kNone) return {};
    if (result.kind == Kind::kInteger) return result.number;
    if (result.kind == Kind::kArgument) return tensors[result.number];
    at::Tensor made =
        NewTensor(index_, result.dtype, result.sizes, result.strides);
    if (result.number >= 0) {
      writes.push_back({SlotOf(*made.unsafeGetTensorImpl()), nullptr,
                        registers[result.number]});
    }
    return made;
  }

  const std::vector<int64_t> words_;  // The lists and the text point into it.
  int64_t* counter_;  // Python's count of this op on the device.
  c10::DeviceIndex index_;
  int64_t register_count_;
  std::vector<std::pair<int64_t, Content>> constants_;
  std::vector<Step> steps_;
  c10::IntArrayRef writes_;  // Pairs: an argument, and its new content.
  std::vector<Result> results_;
};

struct KeyHash : std::hash<std::string_view> {
  using is_transparent = void;
};
using Plans = std::unordered_map<std::string, std::shared_ptr<const Plan>,
                                 KeyHash, std::equal_to<>>;

// When there are this many, all are dropped. That spares a hit the cost of
// recording its use.
constexpr size_t kMostPlans = 16384;

std::mutex plans_mutex;  // Guards `plans`.
Plans& plans = []() -> Plans& {
  pthread_atfork([] { plans_mutex.lock(); }, [] { plans_mutex.unlock(); },
                 [] { plans_mutex.unlock(); });
  return *new Plans;
}();

std::string_view BytesOf(c10::IntArrayRef key) {
  return {reinterpret_cast<const char*>(key.data()), key.size() * 8};
}

// Each argument's part of a key starts with one of these.
enum Tag : int64_t {
  kAbsent,
  kOnDevice,
  kCpuScalar,
  kInteger,
  kReal,
  kBool,
  kText,
  kDevice,
  kList
};

}  // namespace

Signature::Signature(const c10::OperatorHandle& op,
                     c10::ArrayRef<c10::IValue> arguments) {
  key_.append({reinterpret_cast<int64_t>(&op.schema()),
               static_cast<int64_t>(c10::get_default_dtype_as_scalartype())});
  for (const c10::IValue& argument : arguments) Add(argument);
}

void Signature::Add(const c10::IValue& argument) {
  if (argument.isTensor()) {
    AddTensor(argument.toTensor());
  } else if (argument.isNone()) {
    key_.push_back(kAbsent);
  } else if (argument.isInt()) {
    key_.append({kInteger, argument.toInt()});
  } else if (argument.isDouble()) {
    key_.append({kReal, std::bit_cast<int64_t>(argument.toDouble())});
  } else if (argument.isBool()) {
    key_.append({kBool, argument.toBool()});
  } else if (argument.isString()) {
    key_.push_back(kText);
    AddBytes(argument.toStringRef().data(), argument.toStringRef().size());
  } else if (argument.isDevice()) {
    const c10::Device device = argument.toDevice();
    key_.append({kDevice, static_cast<int64_t>(device.type()),
                 device.has_index() ? device.index() : CurrentDevice()});
  } else if (argument.isList()) {
    key_.append({kList, static_cast<int64_t>(argument.toListRef().size())});
    for (const c10::IValue& item : argument.toListRef()) Add(item);
  } else {
    can_have_plan_ = false;
  }
}

void Signature::AddTensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return key_.push_back(kAbsent);
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const auto dtype = static_cast<int64_t>(tensor.scalar_type());
  if (tensor.is_neg() || tensor.is_conj()) can_have_plan_ = false;
  if (!tensor.is_privateuseone()) {
    if (tensor.is_cpu() && impl.dim() == 0 && impl.has_storage() &&
        impl.storage_initialized()) {
      key_.append({kCpuScalar, dtype, impl.is_wrapped_number()});
      AddBytes(impl.data(), impl.itemsize());
    } else {
      can_have_plan_ = false;
    }
    return;
  }

  const Slot* slot = SlotOf(impl);
  TORCH_CHECK(slot, "this tensor on ", tensor.device(),
              " has a storage that is not the device's");
  int64_t first_sharer = 0;
  for (const at::Tensor& earlier : tensors_) {
    if (earlier.storage().is_alias_of(tensor.storage())) break;
    ++first_sharer;
  }
  key_.append({kOnDevice, tensor.device().index(), dtype, first_sharer,
               impl.storage_offset(),
               static_cast<int64_t>(tensor.storage().nbytes())});
  AddAll(impl.sizes());
  AddAll(impl.strides());
  tensors_.push_back(tensor);
  // Sharers of a storage see one content, whatever other threads write.
  contents_.push_back(std::cmp_less(first_sharer, contents_.size())
                          ? Content::Share(contents_[first_sharer].get())
                          : Load(*slot));

  mortise_tensor_info info = {.struct_size = sizeof info};
  if (contents_.back().get()) {
    runtime->describe_tensor(contents_.back().get(), &info);
  }
  key_.push_back(info.type.dtype.code << 8 | info.type.dtype.bits);
  AddAll({info.type.shape, info.type.rank});
}

void Signature::AddAll(c10::IntArrayRef numbers) {
  key_.push_back(static_cast<int64_t>(numbers.size()));
  key_.append(numbers.begin(), numbers.end());
}

void Signature::AddBytes(const void* data, size_t size) {
  key_.push_back(static_cast<int64_t>(size));
  const size_t start = key_.size();
  key_.append((size + 7) / 8, 0);
  std::memcpy(key_.data() + start, data, size);
}

std::vector<int64_t> Signature::ContentAddresses() const {
  std::vector<int64_t> addresses;
  for (const Content& content : contents_) {
    addresses.push_back(reinterpret_cast<int64_t>(content.get()));
  }
  return addresses;
}

bool Signature::Replay(Results& results) const {
  if (!can_have_plan_) return false;
  std::shared_ptr<const Plan> plan;
  {
    const std::lock_guard lock(plans_mutex);
    const auto found = plans.find(BytesOf(key_));
    if (found == plans.end()) return false;
    plan = found->second;
  }
  return plan->Run(tensors_, contents_, results);
}

void Signature::Learn(int64_t address) const {
  std::shared_ptr<const Plan> plan(reinterpret_cast<Plan*>(address));
  if (!can_have_plan_) return;
  Plans dropped;
  const std::lock_guard lock(plans_mutex);
  if (plans.size() >= kMostPlans) dropped.swap(plans);
  plans[std::string(BytesOf(key_))].swap(plan);
}

// It is never freed, since a plan may run while Python is shutting down.
MORTISE_TORCH_API int64_t* mortise_torch_new_counter() { return new int64_t{}; }

MORTISE_TORCH_API void* mortise_torch_new_plan(const int64_t* words,
                                               int64_t count) {
  return new Plan({words, static_cast<size_t>(count)});
}

}  // namespace mortise::torch_shim
