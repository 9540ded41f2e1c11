// Library types that cannot travel.
#include <fstream>
#include <hpvm_dclib.hpp>
#include <map>
#include <thread>

struct Server {
  std::map<int, std::ifstream> inputs;
  std::thread worker;
  std::ofstream log;
  std::locale* locale;
};

auto snapshot(Server& server) { return hpvm_do_snapshot(&server); }

auto snapshot(std::fstream& root) { return hpvm_do_snapshot(&root); }
