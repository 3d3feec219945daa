#include "graph/interpreter.h"

#include <cassert>

namespace mortise::cpu::graph {
namespace {

// The registers get this much of the first cache, and a tile is long enough to
// be worth a call.
constexpr int64_t kRegisterBytes = 24 << 10;
constexpr int64_t kLeastTile = 512;
constexpr int64_t kLargestTile = 2048;

// Each part of a sum of rows has at least so many, so that the partial sums are
// small beside their terms.
constexpr int64_t kRowsInPart = 32;

constexpr size_t kMostInputs = 5;

void Apply(const Instruction& instruction, const Grid* inputs, char* y,
           int64_t rows, int64_t columns) {
  if (instruction.map) return instruction.map(inputs, y, rows, columns);
  (*instruction.convert)(inputs[0].data, y, rows * columns);
}

// Divides float64 results in place, and rounds them to float32.
void Round(const Loops& loops, double* wide, int64_t count, double divisor,
           char* y) {
  if (divisor != 1) {
    for (int64_t i = 0; i < count; ++i) wide[i] /= divisor;
  }
  loops.float64_to_float32(wide, y, count);
}

}  // namespace

// What one thread needs for its share of a chain.
struct Interpreter::Task {
  Task(const Interpreter& of, const Frame& launch)
      : frame(launch),
        registers(buffer.Reserve(of.registers_ * of.register_bytes_)) {}

  const Frame& frame;
  Buffer buffer;
  char* registers;
  double* sums = nullptr;  // This part's row of partial sums, for each sum.
};

Interpreter::Interpreter(const Loops& loops, const Domain& domain,
                         std::span<const Instruction> instructions)
    : loops_(loops),
      add_doubles_(domain.row_length > 0 ? loops.Map("Add", kFloat64)
                                         : nullptr),
      count_(domain.count()) {
  int64_t inner = 1;
  for (const int64_t extent : domain.extents) {
    sizes_.push_back(extent / std::exchange(inner, extent));
  }
  if (sizes_.size() == 1) sizes_.push_back(1);

  // Folds work in float64, in the first two registers.
  if (domain.row_length > 0) registers_ = 2;
  std::map<RegionId, const Instruction*> last_readers;
  for (const Instruction& instruction : instructions) {
    for (const Access& input : instruction.inputs) {
      if (input.inside) last_readers[input.region] = &instruction;
    }
  }
  std::map<RegionId, Slot> made;
  std::vector<int64_t> free;
  int64_t widest = 4;
  operations_.reserve(instructions.size());
  for (const Instruction& instruction : instructions) {
    const int64_t repeats = instruction.per_row ? domain.row_length : 1;
    Slot result{instruction.result, 0, instruction.size,
                StridesAlong({{count_ / repeats, 1}, {repeats, 0}})};
    if (instruction.kind == Instruction::kSumColumns) {
      ++column_sums_;
      result.strides.assign(sizes_.size(), 0);
    } else if (!instruction.stored) {
      if (free.empty()) free.push_back(registers_++);
      result.region = Slot::kRegister;
      result.start = free.back();
      free.pop_back();
      widest = std::max(widest, result.size);
    }
    Operation& operation =
        operations_.emplace_back(Operation{instruction, {}, result});
    made.emplace(instruction.result, std::move(result));
    for (const Access& input : instruction.inputs) {
      operation.inputs.push_back(
          input.inside ? made.at(input.region)
                       : Slot{input.region, input.offset, input.size,
                              StridesAlong(input.route)});
      const Slot& slot = operation.inputs.back();
      if (slot.region == Slot::kRegister &&
          last_readers[input.region] == &instruction &&
          std::ranges::count(free, slot.start) == 0) {
        free.push_back(slot.start);
      }
    }
    if (!instruction.per_row || instruction.fold) cost_ += instruction.cost;
  }

  const int64_t fitting = kRegisterBytes / widest / (registers_ + 1);
  tile_ =
      std::clamp(fitting / kLeastTile * kLeastTile, kLeastTile, kLargestTile);
  tile_ = std::min(std::max(tile_, domain.row_length), count_);
  register_bytes_ = DivideUp(tile_ * widest, Block::kAlignment) *
                    static_cast<int64_t>(Block::kAlignment);
  const int64_t columns = sizes_[0];
  part_ = columns > tile_ ? tile_ : tile_ / columns * columns;
  if (column_sums_ > 0) part_ *= DivideUp(kRowsInPart * columns, part_);
}

uint64_t Interpreter::bytes() const {
  return operations_.capacity() * sizeof(Operation);
}

Shape Interpreter::StridesAlong(const Route& route) const {
  Shape strides;
  auto leg = route.rbegin();
  int64_t done = 1;  // Of the leg's size.
  for (const int64_t size : sizes_) {
    for (; leg != route.rend() && done == leg->size; ++leg) done = 1;
    strides.push_back(leg == route.rend() ? 0 : leg->stride * done);
    done *= size;
  }
  return strides;
}

absl::Status Interpreter::Execute(const Frame& frame) const {
  const int64_t parts = DivideUp(count_, part_);
  const int64_t sums = column_sums_ * sizes_[0];
  std::unique_ptr<Block> partials;
  if (sums > 0) {
    MORTISE_ASSIGN_OR_RETURN(
        partials, frame.run.scratch.Allocate(parts * sums * sizeof(double)));
  }
  MORTISE_RETURN_IF_ERROR(
      frame.run.For(parts, part_ * cost_, [&](int64_t begin, int64_t end) {
        Task task(*this, frame);
        if (!partials) {
          return Cover(task, begin * part_, std::min(end * part_, count_));
        }
        for (int64_t part = begin; part < end; ++part) {
          task.sums = partials->data<double>() + part * sums;
          std::fill_n(task.sums, sums, 0);
          Cover(task, part * part_, std::min((part + 1) * part_, count_));
        }
      }));
  if (partials) FinishSums(frame, partials->data<double>(), parts);
  return absl::OkStatus();
}

void Interpreter::Cover(Task& task, int64_t begin, int64_t end) const {
  const int64_t width = sizes_[0];
  const int64_t height = sizes_[1];
  while (begin < end) {
    const int64_t room = std::min(tile_, end - begin);
    const int64_t columns = std::min(width - begin % width, room);
    const int64_t rows =
        columns < width
            ? 1
            : std::min(height - begin / width % height, room / width);
    RunTile(task, begin, rows, columns);
    begin += rows * columns;
  }
}

void Interpreter::ExecuteRectangle(const Frame& frame, int64_t position,
                                   int64_t rows, int64_t columns) const {
  Task task(*this, frame);
  const int64_t width = sizes_[0];
  const int64_t height = sizes_[1];
  const int64_t most = std::max<int64_t>(tile_ / columns, 1);
  while (rows > 0) {
    const int64_t band =
        std::min({rows, most, height - position / width % height});
    for (int64_t column = 0; column < columns; column += tile_) {
      RunTile(task, position + column, band, std::min(tile_, columns - column));
    }
    position += band * width;
    rows -= band;
  }
}

void Interpreter::RunTile(Task& task, int64_t position, int64_t rows,
                          int64_t columns) const {
  Shape index;
  for (const int64_t size : sizes_) {
    index.push_back(position % size);
    position /= size;
  }
  const auto find = [&](const Slot& slot) -> Grid {
    const int64_t column = slot.strides[0];
    if (slot.region == Slot::kRegister) {
      return {task.registers + slot.start * register_bytes_,
              column == 0 ? 1 : columns, column};
    }
    int64_t at = slot.start;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      at += index[axis] * slot.strides[axis];
    }
    return {Address(task.frame.regions[slot.region]) + at * slot.size,
            slot.strides[1], column};
  };

  double* const sums = task.sums;
  for (const Operation& operation : operations_) {
    const Instruction& instruction = operation.instruction;
    const size_t arity = operation.inputs.size();
    assert(arity <= kMostInputs);
    Grid inputs[kMostInputs];
    for (size_t i = 0; i < arity; ++i) inputs[i] = find(operation.inputs[i]);
    const Grid result = find(operation.result);
    char* y = static_cast<char*>(const_cast<void*>(result.data));
    if (instruction.fold) {
      Fold(task, instruction, inputs[0].data, y, rows);
      continue;
    }

    const int64_t length = instruction.per_row ? 1 : columns;
    // The loops write dense rows, and one with a lone input reads such too.
    if (instruction.per_row &&
        std::all_of(inputs, inputs + arity, [&](const Grid& input) {
          return input.row == 1 || (input.row == 0 && arity > 1);
        })) {
      for (size_t i = 0; i < arity; ++i) inputs[i].column = inputs[i].row;
      Apply(instruction, inputs, y, 1, rows);
    } else if (rows == 1 || (result.row == length &&
                             (arity > 1 || inputs[0].row == length))) {
      Apply(instruction, inputs, y, rows, length);
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        if (row > 0) {
          for (size_t i = 0; i < arity; ++i) {
            inputs[i].data = static_cast<const char*>(inputs[i].data) +
                             inputs[i].row * operation.inputs[i].size;
          }
        }
        Apply(instruction, inputs, y + row * result.row * instruction.size, 1,
              length);
      }
    }
  }
  task.sums = sums;
}

void Interpreter::Fold(Task& task, const Instruction& fold, const void* terms,
                       char* y, int64_t rows) const {
  const int64_t length = sizes_[0];
  auto* wide = reinterpret_cast<double*>(task.registers);
  if (fold.kind == Instruction::kFoldRows) {
    fold.fold->rows(terms, rows, length, wide);
    return Round(loops_, wide, rows, fold.divisor, y);
  }
  fold.fold->columns(terms, length, rows, length, wide);
  Combine(add_doubles_, task.sums, wide, task.sums, length);
  task.sums += length;
}

void Interpreter::FinishSums(const Frame& frame, const double* partials,
                             int64_t parts) const {
  const int64_t length = sizes_[0];
  Task task(*this, frame);
  auto* wide = reinterpret_cast<double*>(task.registers);
  for (const Operation& operation : operations_) {
    if (operation.instruction.kind != Instruction::kSumColumns) continue;
    loops_.float64.sum.columns(partials, length, parts, column_sums_ * length,
                               wide);
    Round(loops_, wide, length, operation.instruction.divisor,
          Address(frame.regions[operation.result.region]));
    partials += length;
  }
}

}  // namespace mortise::cpu::graph
