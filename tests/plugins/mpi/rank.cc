// What each rank of a job runs. `Ranks` hold for any number of them, `Peers`
// need two, and each test of `Alone` needs a job to itself.

#include <mpi.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <numeric>

#include "mortise/host/model.h"
#include "support/testing.h"

namespace mortise {
namespace {

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;
using Tensors = std::vector<Tensor>;
using ::testing::Each;

Host HostWithMpi() {
  Host host = NewHost({"async"});
  Must(host.Load(BundledPlugin("mpi")));
  return host;
}

Tensor Part(const absl::StatusOr<Tensor>& tensor) {
  return Must(Must(tensor).place().Run(kForever, {"Unpack"}, {*tensor}));
}

template <typename T = float>
std::vector<T> Own(const absl::StatusOr<Tensor>& tensor) {
  return Must(Part(tensor).Read<T>(kForever));
}

absl::StatusOr<Tensor> Apply(const Op& op, const Tensor& x,
                             const Context& context = kForever) {
  return x.place().Run(context, op, {x});
}

absl::StatusOr<Tensor> Reduce(const Tensor& x, const char* reduction = "sum") {
  return Apply({"AllReduce", {{"reduction", reduction}}}, x);
}

class Ranks : public ::testing::Test {
 protected:
  Place Open(std::string_view name) {
    return Must(host_.OpenPlace(kForever, name));
  }

  template <typename T = float>
  Tensor Plain(const std::vector<T>& values) {
    return Must(
        Open("cpu:0").Create<T>(kForever, {std::ssize(values)}, values));
  }

  template <typename T = float>
  Tensor Pack(const std::vector<T>& values, const Place* place = nullptr) {
    return Must(
        (place ? *place : place_).Run(kForever, {"Pack"}, {Plain(values)}));
  }

  // The next collective pairs with the others' next.
  void ExpectToWork(const Place* place = nullptr) {
    EXPECT_EQ(Own<int32_t>(Reduce(Pack<int32_t>({rank_ + 1}, place))),
              Ints{total_});
  }

  const Host host_ = HostWithMpi();
  Place place_ = Open("mpi(cpu:0)");
  const int size_ = static_cast<int>(place_.replica_count());
  const int rank_ = Own<int32_t>(place_.Run(kForever, {"DeviceId"}, {}))[0];
  const int total_ = size_ * (size_ + 1) / 2;
  const float number_ = static_cast<float>(rank_ + 1);
  const bool last_ = rank_ == size_ - 1;
  const std::string last_name_ = Cat("rank ", size_ - 1);
};
using Peers = Ranks;

TEST_F(Ranks, ReplicasAreTheRanks) {
  int size = 0;
  int rank = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  EXPECT_EQ(size_, size);
  EXPECT_EQ(rank_, rank);
  EXPECT_EQ(
      Own<int32_t>(place_.Run(kForever, {"DeviceId", {{"first", 9}}}, {})),
      Ints{9 + rank});
}

TEST_F(Ranks, ReduceEveryDTypeInEveryWay) {
  const std::pair<const char*, double> results[] = {
      {"sum", -total_},
      {"product", std::tgamma(size_ + 1) * (size_ % 2 ? -1 : 1)},
      {"min", -size_},
      {"max", -1},
      {"mean", -(size_ + 1) / 2.0}};
  const auto check = [&](auto zero) {
    using T = decltype(zero);
    for (const auto& result : results) {
      EXPECT_EQ(Own<T>(Reduce(Pack(std::vector(3, static_cast<T>(-number_))),
                              result.first)),
                std::vector(3, static_cast<T>(result.second)))
          << result.first;
      EXPECT_THAT(Own<T>(Reduce(Pack<T>({}), result.first)), IsEmpty());
    }
  };
  check(float{});
  check(double{});
  check(int32_t{});
  check(int64_t{});
  EXPECT_EQ(Own<int32_t>(Reduce(Pack<int32_t>({INT32_MAX}), "mean")),
            Ints{INT32_MAX});
}

TEST_F(Ranks, TakeNarrowDTypesAndRoundOnce) {
  const auto apply = [&](const Op& op, const char* dtype, float own) {
    const Tensor y =
        Must(Apply(op, Must(Apply({"Cast", {{"dtype", dtype}}}, Pack({own})))));
    EXPECT_EQ(ToString(y.type().dtype), dtype);
    return Own(Apply({"Cast", {{"dtype", "float32"}}}, y));
  };
  const auto by = [](const char* reduction) {
    return Op{"AllReduce", {{"reduction", reduction}}};
  };
  // In float16, the sum of two of these would be infinite.
  for (const char* dtype : {"float16", "bfloat16"}) {
    EXPECT_EQ(apply(by("mean"), dtype, 49152), Floats{49152});
    EXPECT_EQ(apply(by("sum"), dtype, number_), Floats(1, total_));
  }
  for (const char* dtype : {"int8", "uint8", "int16"}) {
    EXPECT_EQ(apply(by("mean"), dtype, 127), Floats{127});
    EXPECT_EQ(apply(by("max"), dtype, number_), Floats(1, size_));
    EXPECT_EQ(apply({"Broadcast"}, dtype, number_), Floats{1});
    EXPECT_EQ(apply({"AllGather"}, dtype, 5), Floats(size_, 5));
  }
  EXPECT_EQ(apply(by("sum"), "int8", 100),
            Floats(1, static_cast<int8_t>(100 * size_)));
}

TEST_F(Peers, MinAndMaxKeepNaNAndAgreeOnTheSignOfZero) {
  const Tensor x =
      Pack({rank_ == 0 ? NAN : 1, last_ ? NAN : 1, last_ ? -0.0F : 0.0F});
  for (const std::string reduction : {"min", "max"}) {
    const Floats result = Own(Reduce(x, reduction.c_str()));
    EXPECT_TRUE(std::isnan(result[0]) && std::isnan(result[1]));
    EXPECT_EQ(std::signbit(result[2]), reduction == "min");
  }
}

TEST_F(Ranks, MoveDataWholeOrInChunks) {
  for (const char* chunk : {"20", "1000000"}) {
    const Host host = HostWithMpi();
    Must(host.SetOption("mpi", "chunk_bytes", chunk));
    const Place place = Must(host.OpenPlace(kForever, "mpi(cpu:0)"));
    std::vector<double> values(11);
    std::vector<double> sums(11);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<double>(i * (rank_ + 1));
      sums[i] = static_cast<double>(i * total_);
    }
    EXPECT_EQ(Own<double>(Reduce(Pack(values, &place))), sums);
    EXPECT_EQ(Own(Apply({"Broadcast", {{"root", size_ - 1}}},
                        Pack(Floats(11, number_), &place))),
              Floats(11, size_));
    // Rank r has 7 * r rows, so the first has none.
    Ints rows(7 * rank_);
    Ints all(7 * (total_ - size_));
    std::iota(rows.begin(), rows.end(), 7 * rank_ * (rank_ - 1) / 2);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(Own<int32_t>(Apply({"AllGather"}, Pack(rows, &place))), all);
    EXPECT_THAT(Own(Apply({"AllGather"}, Pack({}, &place))), IsEmpty());
    EXPECT_THAT(Own(Apply({"Broadcast"}, Pack({}, &place))), IsEmpty());
  }
}

TEST_F(Ranks, GetTheSameBitsRunAfterRun) {
  Floats values(70'001);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(number_ * i);
  const Tensor x = Pack(values);
  const Floats first = Own(Apply({"Broadcast"}, Must(Reduce(x))));
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(Own(Reduce(x)) == first);
}

TEST_F(Ranks, CollectivesSpanTheReplicasWithinEachRank) {
  // The ranks need not have as many as each other.
  const Place place = Open(rank_ == 1 ? "mpi(parallel(cpu:1))"
                                      : "mpi(parallel(cpu:0,async:0))");
  const int count = 2 * size_ - (size_ > 1);
  ASSERT_EQ(place.replica_count(), count);
  const auto values = [](const absl::StatusOr<Tensor>& tensor) {
    const Tensor part = Part(tensor);
    std::vector<Ints> all;
    for (const Tensor& own :
         Must(part.place().Execute(kForever, {"Unpack"}, {&part, 1},
                                   part.place().components().size()))) {
      all.push_back(Must(own.Read<int32_t>(kForever)));
    }
    return all;
  };
  OpChain ops(kForever, place);
  const Tensor id =
      ops("Reshape", {ops("DeviceId", {})}, {{"shape", Integers{1}}});
  Ints ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  EXPECT_THAT(values(Apply({"AllGather"}, id)), Each(ids));
  EXPECT_THAT(values(Reduce(id, "mean")), Each(Ints{(count - 1) / 2}));
  for (const int root : ids) {
    EXPECT_THAT(values(Apply({"Broadcast", {{"root", root}}}, id)),
                Each(Ints{root}));
  }
  EXPECT_ERROR(Apply({"Broadcast", {{"root", count}}}, id), INVALID_ARGUMENT,
               Cat("root is ", count));
}

TEST_F(Ranks, MayBeComponentsOfAParallelDevice) {
  const Place place = Open("parallel(mpi(cpu:0),mpi(cpu:1))");
  const Tensor id = Must(place.Run(kForever, {"DeviceId"}, {}));
  const Tensor sum = Must(Reduce(id));
  for (const Tensor& part :
       Must(place.Execute(kForever, {"Unpack"}, {&sum, 1}, 2))) {
    EXPECT_EQ(Own<int32_t>(part), Ints{size_ * (2 * size_ - 1)});
  }
}

TEST_F(Ranks, RunFunctionsAndGradientsThroughCollectives) {
  const Function function = Must(Function::Trace(
      kForever, host_, "weigh", {{kFloat32, {-1}}, {kFloat32, {1}}}, 1,
      [](OpChain& ops, const Tensors& in) {
        return Tensors{ops("AllGather", {ops("Mul", in)})};
      }));
  const Tape tape = Must(Tape::Create());
  const Tensor rows = Must(tape.Watch(Plain(Floats(rank_ + 1, 1))));
  const Tensor weight = Must(tape.Watch(Plain({3})));
  OpChain ops(kForever, place_);
  const Tensor all =
      ops("weigh", {ops("Pack", {rows}), ops("Replicate", {weight})});
  EXPECT_EQ(Own(ops.Finish(all)), Floats(total_, 3));
  // Each rank's output counts once in the target.
  const Tensors gradients = Must(tape.Gradient(kForever, all, {rows, weight}));
  EXPECT_EQ(Must(gradients[0].Read<float>(kForever)),
            Floats(rank_ + 1, 3 * size_));
  EXPECT_EQ(Must(gradients[1].Read<float>(kForever)),
            Floats(1, size_ * total_));
}

TEST_F(Peers, ThatDisagreeAllGetAnError) {
  const Tensor x = Pack({1, 2});
  const Op sum{"AllReduce"};
  const auto refused = [&](const Op& op, const Op& odd_op, const Tensor& odd,
                           const char* word) {
    EXPECT_ERROR(last_ ? Apply(odd_op, odd) : Apply(op, x), INVALID_ARGUMENT,
                 "disagree", "float32[", last_name_, word);
    ExpectToWork();
  };
  refused(sum, sum, Pack({1, 2, 3}), "float32[3]");
  refused(sum, sum, Pack<int32_t>({1, 2}), "int32[2]");
  refused(sum, {"AllReduce", {{"reduction", "max"}}}, x, "max");
  refused(sum, {"AllGather"}, x, "AllGather");
  refused({"Broadcast"}, {"Broadcast", {{"root", 1}}}, x, "root=1");
  refused({"AllGather"}, {"AllGather"},
          Must(Apply({"Reshape", {{"shape", Integers{1, 2}}}}, x)), ",2]");
}

TEST_F(Peers, AllHearOfAnInputThatOneRefuses) {
  EXPECT_ERROR(
      place_.Run(kForever, {"AllReduce"}, {last_ ? Plain({1}) : Pack({1})}),
      INVALID_ARGUMENT, last_name_, "Replicate");
  ExpectToWork();
}

TEST_F(Peers, HearOfAFailedOpWithoutWaitingForThatRank) {
  const Tensor x = Pack<int32_t>({last_ ? 0 : 1});
  EXPECT_EQ(place_.Run(kForever, {"Div"}, {x, x}).ok(), !last_);
  // The rank that has failed comes only when the others have their error.
  if (last_) MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_ERROR(Reduce(x), INVALID_ARGUMENT, last_name_ + " failed before",
               "Div on cpu:0");
  if (!last_) MPI_Barrier(MPI_COMM_WORLD);
  ExpectToWork();
}

TEST_F(Ranks, GoOnAtOnceAfterAnOpThatFailedOnAll) {
  const Tensor x = Pack<int32_t>({0});
  EXPECT_ERROR(place_.Run(kForever, {"Div"}, {x, x}), INVALID_ARGUMENT, "Div");
  ExpectToWork();
}

TEST_F(Peers, AllHearOfTheLowestLateFailure) {
  const Place place = Open("mpi(async:0)");
  const Tensor x = Pack<int32_t>({rank_ == 0 ? 1 : 0}, &place);
  for (const bool synchronizes : {false, true}) {
    const Tensor quotient = Must(place.Run(kForever, {"Div"}, {x, x}));
    if (synchronizes) {
      EXPECT_EQ(place.Synchronize(kForever).ok(), rank_ == 0);
    }
    EXPECT_ERROR(Apply({"Broadcast"}, quotient), INVALID_ARGUMENT, "rank 1",
                 "a divisor is zero");
    ExpectToWork(&place);
  }
}

TEST_F(Peers, StopWaitingAtTheDeadlineOrWhenCancelled) {
  const Tensor x = Pack({1});
  for (const mortise_code code :
       {MORTISE_DEADLINE_EXCEEDED, MORTISE_CANCELLED}) {
    if (rank_ == 0) {
      // The call ends once it has been asked many times, and so is waiting.
      std::pair<int, mortise_code> script = {50, code};
      auto call = NewStruct<mortise_call>();
      call.self = &script;
      call.deadline_ns = MORTISE_NO_DEADLINE;
      call.check = [](const mortise_call* own) -> mortise_code {
        auto& left = *static_cast<decltype(script)*>(own->self);
        return --left.first < 0 ? left.second : MORTISE_OK;
      };
      EXPECT_TRUE(FailsWith(Apply({"AllReduce"}, x, Context(&call)).status(),
                            code, {"waiting for rank 1"}));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_ != 0) {
      EXPECT_ERROR(Reduce(x), ABORTED,
                   code == MORTISE_CANCELLED ? "rank 0 was cancelled"
                                             : "rank 0 passed its deadline");
    }
    ExpectToWork();
  }
}

TEST_F(Peers, HearThatOneHasReleasedTheDeviceAndMayOpenItAgain) {
  for (int attempt = 0; !last_ && attempt < 2; ++attempt) {
    EXPECT_ERROR(Reduce(Pack({1})), FAILED_PRECONDITION,
                 last_name_ + " has released");
  }
  place_ = {};
  place_ = Open("mpi(cpu:0)");
  ExpectToWork();
}

TEST_F(Ranks, TakeCallsFromSeveralThreads) {
  const Place other = Open("mpi(cpu:1)");
  OnThreads(4, [&](int index) {
    for (int round = 0; round < 10; ++round)
      ExpectToWork(index % 2 ? &other : &place_);
  });
}

TEST_F(Ranks, AForkedChildIsRefusedAndItsExitDisturbsNobody) {
  EXPECT_TRUE(InChild([] {
    EXPECT_ERROR(HostWithMpi().OpenPlace(kForever, "mpi(cpu:0)"),
                 FAILED_PRECONDITION, "forked");
    std::exit(HasFailure());
  }));
  ExpectToWork();
}

TEST(Alone, MpiStartsWithTheFirstDevice) {
  const Host host = HostWithMpi();
  EXPECT_ERROR(host.OpenPlace(kForever, "mpi(cpu:0,cpu:1)"), INVALID_ARGUMENT,
               "one component", "mpi(parallel(");
  const Host other = HostWithMpi();
  Must(other.SetOption("mpi", "chunk_bytes", "7"));
  EXPECT_ERROR(other.OpenPlace(kForever, "mpi(cpu:0)"), INVALID_ARGUMENT,
               "chunk_bytes is 7");
  int initialized = 1;
  MPI_Initialized(&initialized);
  EXPECT_FALSE(initialized);
  EXPECT_ERROR(host.OpenPlace(kForever, "mpi(parallel(mpi(cpu:0)))"),
               INVALID_ARGUMENT, "already");
  MPI_Initialized(&initialized);
  EXPECT_TRUE(initialized);
}

TEST(Alone, TheProgramKeepsItsOwnMpi) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // It would take any message that the device sent on the program's
  // communicator.
  char stray[2000];
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(stray, sizeof stray, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG,
            MPI_COMM_WORLD, &request);
  const Host host = HostWithMpi();
  const auto ids = [&] {
    return Must(Must(host.OpenPlace(kForever, "mpi(cpu:0)"))
                    .Run(kForever, {"DeviceId", {{"first", 1}}}, {}));
  };
  EXPECT_EQ(Own<int32_t>(Reduce(ids())), Ints{3});
  int received = 1;
  MPI_Test(&request, &received, MPI_STATUS_IGNORE);
  EXPECT_FALSE(received);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  const Tensor x = ids();
  if (level == MPI_THREAD_FUNNELED) {
    OnThreads(1, [&](int) {
      EXPECT_ERROR(Reduce(x), FAILED_PRECONDITION, "only the thread");
    });
  }
  EXPECT_EQ(Own<int32_t>(Reduce(x)), Ints{3});
  if (rank == 0) {
    EXPECT_ERROR(Reduce(x), FAILED_PRECONDITION, "rank 1 has finalised");
  }
  EXPECT_EQ(MPI_Finalize(), MPI_SUCCESS);
  EXPECT_ERROR(Reduce(x), FAILED_PRECONDITION, "finalised");
  EXPECT_ERROR(host.OpenPlace(kForever, "mpi(cpu:1)"), FAILED_PRECONDITION,
               "finalised");
}

TEST(Alone, RankOneExitsWithAnError) {
  const Host host = HostWithMpi();
  const Tensor id = Must(Must(host.OpenPlace(kForever, "mpi(cpu:0)"))
                             .Run(kForever, {"DeviceId"}, {}));
  if (Own<int32_t>(id) == Ints{1}) std::exit(7);
  EXPECT_ERROR(Reduce(id), FAILED_PRECONDITION,
               "rank 1 has exited with status 7");
  EXPECT_ERROR(host.OpenPlace(kForever, "mpi(cpu:1)"), FAILED_PRECONDITION,
               "rank 1 has exited");
}

Tensor IdOnMpi() {
  const Place place = Must(HostWithMpi().OpenPlace(kForever, "mpi(cpu:0)"));
  return Must(place.Run(kForever, {"DeviceId"}, {}));
}

TEST(Alone, RankOneExitsWhileTheOthersAreBusy) {
  if (Own<int32_t>(IdOnMpi()) == Ints{1}) std::exit(7);
  while (true) pause();
}

TEST(Alone, RankOneIsKilled) {
  const Tensor id = IdOnMpi();
  if (Own<int32_t>(id) == Ints{1}) std::raise(SIGKILL);
  EXPECT_FALSE(Reduce(id).ok());
}

}  // namespace
}  // namespace mortise
