#pragma once

#include <memory>
#include <vector>

#include "base/network.hpp"
#include "xrun/job/spec.hpp"

namespace xrun::node {

// Decides which supervisor leads a job, and where the others find it.
class Rendezvous {
 public:
  struct Role {
    bool leads = false;
    Fd listener;                   // set for a leader that accepts connections
    std::vector<Endpoint> leader;  // where the other members may find the leader
  };

  virtual ~Rendezvous() = default;

  // Returns this member's role. It throws an Error if that is not known yet, and a UsageError if it
  // never will be.
  virtual Role ask() = 0;
  // Returns where the leader may be, and never takes the lead. Throws an Error if nobody leads.
  virtual std::vector<Endpoint> find_leader() = 0;
  // A leader calls this every few seconds. It is false when another may have taken its place.
  virtual bool confirm_lead() { return true; }
};

// Makes the rendezvous that the spec asks for. Without etcd member 0 leads, at `endpoint`; if that
// has no port, it takes the first free one of a few that follow from the run id.
std::unique_ptr<Rendezvous> make_rendezvous(const job::JobSpec& spec, const std::string& endpoint,
                                            int member);

// The leader holds a key in etcd. Member 0 takes it first; later, any member that sees the job's
// directory may.
std::unique_ptr<Rendezvous> etcd_rendezvous(const job::JobSpec& spec, int member);

// Whether anybody connects to the job's leader: other nodes or, in a job that is started by hand,
// `xrun worker` and `xrun cancel`.
bool accepts_connections(const job::JobSpec& spec);

// Listens on the address that the job's other members can reach. On failure it returns no socket,
// and errno says why.
Fd listen_for_members(const job::JobSpec& spec, int port);

}  // namespace xrun::node
