// Library types that cannot travel.
#include <any>
#include <fstream>
#include <functional>
#include <hpvm_dclib.hpp>
#include <map>
#include <thread>
#include <unordered_set>

struct Server {
  std::map<int, std::function<void()>> handlers;
  std::thread worker;
  std::ofstream log;
  std::any* anything;
  std::unordered_set<Server*> peers;
};

auto snapshot(Server& server) { return hpvm_do_snapshot(&server); }

auto snapshot(std::function<int()>& root) { return hpvm_do_snapshot(&root); }
