#include "world.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/mutex.h"

namespace mortise::mpi {
namespace {

constexpr uint64_t kOpenings = 0;  // The channel on which devices are opened.

// How long a rank that exits with an error lets the others see it and follow.
constexpr std::chrono::seconds kGrace{3};
// How long an exit waits for a collective that another thread is in.
constexpr std::chrono::seconds kLastCollective{10};

absl::StatusOr<MPI_Comm> Duplicate(MPI_Comm communicator) {
  MPI_Comm copy = MPI_COMM_NULL;
  MORTISE_RETURN_IF_ERROR(
      Checked(MPI_Comm_dup(communicator, &copy), "MPI_Comm_dup"));
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  return copy;
}

}  // namespace

World::World(MPI_Comm communicator)
    : process_(getpid()),
      communicator_(communicator),
      mailbox_(library_, communicator),
      openings_(library_, mailbox_, kOpenings) {
  mailbox_.Open(kOpenings);
}

absl::StatusOr<World*> World::Join() {
  static Mutex mutex;  // Guards `world`.
  static World* world = nullptr;
  const MutexLock lock(mutex);
  if (!world) {
    MORTISE_ASSIGN_OR_RETURN(world, Start());
  }
  if (world->process_ == getpid()) return world;
  return Error(MORTISE_FAILED_PRECONDITION,
               "MPI does not work in the forked child of a rank");
}

absl::StatusOr<World*> World::Start() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized) {
    return Error(MORTISE_FAILED_PRECONDITION, "MPI has been finalised");
  }
  int by_program = 0;
  MPI_Initialized(&by_program);
  if (!by_program) {
    int level = 0;
    MORTISE_RETURN_IF_ERROR(
        Checked(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level),
                "MPI_Init_thread"));
  }
  MORTISE_RETURN_IF_ERROR(Library().Enter().status());
  MORTISE_ASSIGN_OR_RETURN(const MPI_Comm own, Duplicate(MPI_COMM_WORLD));
  auto* world = new World(own);
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, AtFinalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, world);
  if (!by_program) on_exit(AtExit, world);
  return world;
}

bool World::Leave(const Context& context, std::string how) {
  return !library_.closing() &&
         library_.Close(context.WithTimeout(kLastCollective)).ok() &&
         mailbox_.Leave(context, std::move(how)).ok();
}

// MPI_Finalize waits for every rank. After an error that may be for ever, so
// the process then goes without it, and mpirun ends the job.
void World::AtExit(int status, void* self) {
  auto& world = *static_cast<World*>(self);
  if (world.process_ != getpid()) return;
  if (world.Leave(status == 0 ? Context() : Context().WithTimeout(kGrace),
                  Cat("has exited with status ", status))) {
    MPI_Finalize();
  }
}

int World::AtFinalize(MPI_Comm, int, void* self, void*) {
  static_cast<World*>(self)->Leave(Context(), "has finalised MPI");
  return MPI_SUCCESS;
}

absl::StatusOr<std::unique_ptr<Team>> Team::Form(const Context& context,
                                                 const Proposal& proposal) {
  MORTISE_ASSIGN_OR_RETURN(World* const world, World::Join());
  // A refusal by this thread is not to fail the next opening too.
  MORTISE_RETURN_IF_ERROR(world->library_.Enter().status());
  std::vector<int64_t> first_replicas = {0};
  std::unique_ptr<Team> team;
  MORTISE_RETURN_IF_ERROR(world->openings_.Run(
      context, proposal,
      [&](std::span<const int64_t> counts) {
        for (const int64_t count : counts) {
          first_replicas.push_back(first_replicas.back() + count);
        }
        return absl::OkStatus();
      },
      [&](uint64_t round) -> absl::Status {
        absl::StatusOr<MPI_Comm> own;
        {
          const auto serialized = world->library_.Serialize();
          own = Duplicate(world->communicator_);
        }
        if (own.ok()) team.reset(new Team(*world, round, *own, first_replicas));
        return own.status();
      }));
  return team;
}

Team::Team(World& world, uint64_t channel, MPI_Comm communicator,
           std::vector<int64_t> first_replicas)
    : world_(world),
      channel_(channel),
      communicator_(communicator),
      first_replicas_(std::move(first_replicas)),
      agreement_(world.library_, world.mailbox_, channel) {
  world_.mailbox_.Open(channel_);
}

Team::~Team() {
  const auto visit = library().Enter();
  if (!visit.ok()) return;
  world_.mailbox_.Close(channel_).IgnoreError();
  const auto serialized = library().Serialize();
  MPI_Comm_free(&communicator_);
}

int Team::RankOf(int64_t replica) const {
  const auto next =
      std::upper_bound(first_replicas_.begin(), first_replicas_.end(), replica);
  return static_cast<int>(next - first_replicas_.begin()) - 1;
}

}  // namespace mortise::mpi
