#include "graph/chain.h"

#include <bitset>
#include <cassert>

namespace mortise::cpu::graph {
namespace {

// A longer chain would save little more, and this bounds the time of a join.
constexpr size_t kMostInstructions = 48;

}  // namespace

bool Domain::Cut(int64_t extent) {
  if (extent == 1) return true;
  const auto above = std::ranges::lower_bound(extents, extent);
  if (above == extents.end() || *above % extent != 0) return false;
  if (*above == extent) return true;
  if (above != extents.begin() && extent % above[-1] != 0) return false;
  extents.insert(above, extent);
  return extent >= row_length;
}

Chain::Chain(const Loops& loops, Instruction instruction, int64_t count,
             int64_t row_length)
    : loops_(loops), domain_{{count}, row_length} {
  // The routes of one instruction come from one shape, so their cuts fit.
  if (row_length > 0) domain_.Cut(row_length);
  for (const Access& input : instruction.inputs) {
    int64_t extent = 1;
    for (auto leg = input.route.rbegin(); leg != input.route.rend(); ++leg) {
      domain_.Cut(extent *= leg->size);
    }
  }
  instructions_.push_back(std::move(instruction));
}

std::vector<Instruction>::const_iterator Chain::MakerOf(RegionId region) const {
  return std::ranges::find(instructions_, region, &Instruction::result);
}

bool Chain::InStep(const Access& access, bool per_row) const {
  const int64_t repeats = per_row ? domain_.row_length : 1;
  return access.offset == 0 &&
         access.route == Extended(Extended({}, {domain_.count() / repeats, 1}),
                                  {repeats, 0});
}

std::optional<Domain> Chain::Joined(const Chain& next) const {
  if (next.domain_.count() != domain_.count() ||
      instructions_.size() + next.instructions_.size() > kMostInstructions) {
    return std::nullopt;
  }
  // This chain is open, so only the newest instruction can read from it.
  for (const Access& input : next.instructions_.back().inputs) {
    const auto maker = MakerOf(input.region);
    if (maker == instructions_.end()) continue;
    if (maker->kind == Instruction::kSumColumns ||
        !InStep(input, maker->per_row)) {
      return std::nullopt;
    }
  }
  Domain both = domain_;
  for (const int64_t extent : next.domain_.extents) {
    if (!both.Cut(extent)) return std::nullopt;
  }
  if (const int64_t length = next.domain_.row_length; length > 0) {
    if (both.columns() != length) return std::nullopt;
    both.row_length = length;
  }
  return both;
}

void Chain::Join(Schedule& schedule, std::unique_ptr<Chain> chain) {
  // The chains that were taken in stay until their regions have a new writer.
  std::vector<std::unique_ptr<Chain>> taken;
  for (size_t i = 0; i < chain->instructions_.back().inputs.size(); ++i) {
    const Access& input = chain->instructions_.back().inputs[i];
    if (input.inside) continue;
    Chain* source = schedule.OpenWriter<Chain>(input.region);
    std::optional<Domain> both;
    if (!source || !(both = source->Joined(*chain))) continue;
    for (Access& each : chain->instructions_.back().inputs) {
      each.inside |= schedule.regions()[each.region].writer == source;
    }
    source->domain_ = *std::move(both);
    std::ranges::move(chain->instructions_,
                      std::back_inserter(source->instructions_));
    taken.push_back(std::exchange(chain, schedule.Remove(*source)));
  }
  schedule.Append(std::move(chain));
}

void Chain::Add(Schedule& schedule, Instruction instruction, int64_t count) {
  // An op on what a chain has made of each row runs once for each of its rows.
  for (const Access& input : instruction.inputs) {
    const Chain* source = schedule.OpenWriter<Chain>(input.region);
    if (!source) continue;
    const int64_t length = source->domain_.row_length;
    if (length == 0 || source->domain_.count() / length != count) continue;
    Instruction per_row = instruction;
    per_row.per_row = true;
    for (Access& each : per_row.inputs) {
      each.route = Extended(each.route, {length, 0});
    }
    std::unique_ptr<Chain> chain(new Chain(schedule.loops(), std::move(per_row),
                                           count * length, length));
    if (source->Joined(*chain)) return Join(schedule, std::move(chain));
  }
  Join(schedule, std::unique_ptr<Chain>(new Chain(
                     schedule.loops(), std::move(instruction), count, 0)));
}

void Chain::AddFold(Schedule& schedule, Instruction fold, int64_t count,
                    int64_t length) {
  assert(length > 1 && length <= kLongestRow);
  Join(schedule, std::unique_ptr<Chain>(new Chain(
                     schedule.loops(), std::move(fold), count, length)));
}

bool Chain::FitTo(const View& result, int64_t columns) {
  if (domain_.row_length > 0 || domain_.count() != result.count()) return false;
  for (const Instruction& instruction : instructions_) {
    for (const Access& input : instruction.inputs) {
      if (input.region == result.region && !InStep(input, false)) {
        return false;
      }
    }
  }
  Domain tiled = domain_;
  if (!tiled.Cut(columns) || tiled.columns() != columns) return false;
  domain_ = std::move(tiled);
  return true;
}

std::string Chain::Describe() const {
  std::string text;
  for (const Instruction& instruction : instructions_) {
    text += Cat(text.empty() ? "" : "+", instruction.name);
  }
  return text;
}

std::vector<RegionId> Chain::Reads() const {
  std::vector<RegionId> regions;
  for (const Instruction& instruction : instructions_) {
    for (const Access& input : instruction.inputs) {
      if (!input.inside) regions.push_back(input.region);
    }
  }
  return regions;
}

std::vector<RegionId> Chain::Writes() const {
  std::vector<RegionId> regions;
  for (const Instruction& instruction : instructions_) {
    if (instruction.stored) regions.push_back(instruction.result);
  }
  return regions;
}

// A result may take the place of a region that it is made from, once the chain
// has read that for the last time.
std::vector<Overwrite> Chain::Overwrites() const {
  using Instructions = std::bitset<kMostInstructions>;
  struct Source {
    RegionId region;
    Instructions readers{};
    size_t free_from = 0;  // The first instruction that may write over it.
  };
  std::vector<Source> sources;
  // For each instruction: itself, and those that it depends on.
  Instructions lineages[kMostInstructions];
  for (size_t i = 0; i < instructions_.size(); ++i) {
    lineages[i].set(i);
    for (const Access& input : instructions_[i].inputs) {
      if (input.inside) {
        lineages[i] |= lineages[MakerOf(input.region) - instructions_.begin()];
        continue;
      }
      auto source = std::ranges::find(sources, input.region, &Source::region);
      if (source == sources.end())
        source = sources.insert(source, {input.region});
      source->readers.set(i);
      // Only the loop of a map allows for its output to be an input.
      const size_t next = instructions_[i].map ? i : i + 1;
      source->free_from =
          std::max(source->free_from, InStep(input, false) ? next : SIZE_MAX);
    }
  }
  // The source that was read last is the likeliest to be a result's own old
  // value, which leaves the others for their own results.
  std::ranges::stable_sort(sources, std::greater(), &Source::free_from);
  std::vector<Overwrite> overwrites;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    const Instruction& writer = instructions_[i];
    if (!writer.stored || writer.per_row || writer.fold) continue;
    for (const Source& source : sources) {
      if (source.free_from <= i && (source.readers & lineages[i]).any()) {
        overwrites.push_back({writer.result, source.region});
      }
    }
  }
  return overwrites;
}

bool Chain::Prune(const std::vector<bool>& needed) {
  std::vector<RegionId> used;
  for (size_t i = instructions_.size(); i-- > 0;) {
    Instruction& instruction = instructions_[i];
    instruction.stored = needed[instruction.result];
    if (!instruction.stored &&
        std::ranges::count(used, instruction.result) == 0) {
      instructions_.erase(instructions_.begin() + static_cast<ptrdiff_t>(i));
      continue;
    }
    for (const Access& input : instruction.inputs) used.push_back(input.region);
  }
  return !instructions_.empty();
}

uint64_t Chain::Finish() {
  instructions_.shrink_to_fit();
  interpreter_.emplace(loops_, domain_, instructions_);
  return sizeof *this + instructions_.capacity() * sizeof(Instruction) +
         interpreter_->bytes();
}

}  // namespace mortise::cpu::graph
