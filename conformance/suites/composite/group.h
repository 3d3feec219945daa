// A composite device under test, with its tensors seen as a value for each
// replica.

#ifndef MORTISE_CONFORMANCE_SUITES_COMPOSITE_GROUP_H_
#define MORTISE_CONFORMANCE_SUITES_COMPOSITE_GROUP_H_

#include <functional>
#include <string>
#include <vector>

#include "case.h"
#include "ops/array.h"

namespace mortise::conformance {

using Values = std::vector<Array>;  // One for each replica.

// Enough elements for a device to use its threads, and past 2^16.
inline constexpr int64_t kMany = 65'537;

Array ArrayOf(TensorType type, const std::vector<double>& elements);
// Long arrays repeat this many elements, so expectations are quick to work out.
inline constexpr int64_t kPeriod = 7;
// Each of the vectors, repeated or cut to fill the shape.
Values Tiled(const Values& patterns, const Shape& shape);
// Floats may be off by `tolerance`, relative to the larger of 1 and themselves.
void ExpectArray(const Array& actual, const Array& expected,
                 std::string_view step, double tolerance = 0);

// Whether a place has the replicas of several components. One with a single
// component may be spreading work too, but nothing shows it.
bool Spreads(const Place& place);

// The tensor that has these values on the replicas of any place.
Tensor Put(const Place& place, std::span<const Array> values);
std::vector<Tensor> Unpack(const Tensor& tensor);
absl::StatusOr<Values> TryToRead(const Tensor& tensor);

class Group {
 public:
  explicit Group(Trial& trial);

  Trial& trial() const { return trial_; }
  const Place& place() const { return place_; }
  size_t replica_count() const { return hardware_.size(); }
  const Place& HardwareOf(size_t replica) const { return hardware_[replica]; }

  // Small whole numbers, which differ from one replica to the next.
  Values Distinct(const TensorType& type, int salt = 0) const;
  // The same, with 2 + i rows on replica i.
  Values Ragged(TensorType type) const;
  Values Same(const Array& value) const {
    return Values(replica_count(), value);
  }

  // A tensor on the first replica's hardware.
  Tensor Plain(const Array& value) const;
  Tensor Put(const Values& values) const {
    return conformance::Put(place_, values);
  }
  Tensor Run(const Op& op, const std::vector<Tensor>& inputs) const;
  absl::Status StatusOf(const Op& op, const std::vector<Tensor>& inputs) const {
    return place_.Run({}, op, inputs).status();
  }

  Values Read(const Tensor& tensor, std::string_view step) const;
  void ExpectValues(const Tensor& tensor, const Values& expected,
                    std::string_view step, double tolerance = 0) const;
  // Checks an Add, and an AllReduce of it.
  void ExpectToWork(int64_t count = 2, int salt = 0) const;

 private:
  Trial& trial_;
  Place place_;
  std::vector<Place> hardware_;
};

// Gathers the cases of the suite.
class GroupCases {
 public:
  void Add(std::string name, Rule rule, std::string sentence,
           std::function<void(const Group&)> run);

  std::vector<Case> cases;
};

void AddPackingCases(GroupCases& cases);
void AddCollectiveCases(GroupCases& cases);
void AddOpCases(GroupCases& cases);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_COMPOSITE_GROUP_H_
