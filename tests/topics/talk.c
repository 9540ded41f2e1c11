/* talk check | publish | hold: the C interface, and a program for `hetero-dc topic` to look at.
   None of them closes its endpoints. */
#include <hpvm_dclib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

struct Scan {
  int count;
  float* ranges HPVM_COUNT(count);
  const char* sensor HPVM_STRING;
};

static float ranges[] = {1.5F, 2.5F};
static struct Scan scan = {2, ranges, "front"};
static hpvm_error error;

static void check_mode(char kind, unsigned id, const char* name, unsigned mode) {
  char path[128];
  struct stat about;
  snprintf(path, sizeof path, "/dev/shm/hpvm.%c%u.%s", kind, id, name);
  CHECK(stat(path, &about) == 0 && (about.st_mode & 0777) == mode);
  puts(path);
}

static void check_all(void) {
  char name[32];
  snprintf(name, sizeof name, "test.%d", (int)getpid());
  const hpvm_subscriber_options options = {.depth = 1, .hold_back = 1};
  const hpvm_publisher_options with_group = {.with_group = 1};
  hpvm_subscriber* subscriber = hpvm_subscriber_open(struct Scan, name, &options, &error);
  hpvm_publisher* publisher = hpvm_publisher_open(struct Scan, name, NULL, NULL);
  CHECK(subscriber && publisher && hpvm_publisher_open(int, name, &with_group, &error));
  check_mode('u', geteuid(), name, 0600);
  check_mode('g', getegid(), name, 0660);

  hpvm_message message;
  hpvm_loan loan;
  CHECK(hpvm_publish(publisher, &scan, HPVM_FOREVER, &error) == HPVM_OK);
  CHECK(hpvm_publish(publisher, &scan, 0, NULL) == HPVM_ERROR_TIMED_OUT);
  CHECK(hpvm_publish(publisher, &scan.count, 0, &error) == HPVM_ERROR_WRONG_TYPE);
  CHECK(hpvm_take(subscriber, 0, &message, &error) == HPVM_OK);
  const struct Scan* taken = message.root;
  CHECK(taken->ranges != ranges && taken->ranges[1] == 2.5F && strcmp(taken->sensor, "front") == 0);
  hpvm_message_release(&message);

  CHECK(hpvm_borrow(publisher, &loan, &error) == HPVM_ERROR_NO_PROTOTYPE);
  CHECK(hpvm_set_prototype(publisher, &scan, &error) == HPVM_OK);
  CHECK(hpvm_borrow(publisher, &loan, &error) == HPVM_OK);
  struct Scan* lent = loan.root;
  lent->ranges[0] = 9;
  CHECK(hpvm_publish_loan(publisher, &loan, 0, &error) == HPVM_OK && loan.root == NULL);
  hpvm_loan_release(&loan);
  CHECK(hpvm_take(subscriber, 0, &message, &error) == HPVM_OK && message.root == lent);
  CHECK(message.sequence == 1 && hpvm_publisher_in_use(publisher) == 1);
  hpvm_message_release(&message);
  CHECK(hpvm_take(subscriber, 1000, &message, &error) == HPVM_ERROR_TIMED_OUT &&
        message.root == NULL);
  CHECK(hpvm_subscriber_descriptor(subscriber, &error) >= 0 &&
        hpvm_subscriber_stats(subscriber).published == 2);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "check") == 0) {
    check_all();
    return 0;
  }
  const int holds = strcmp(argv[1], "hold") == 0;
  const hpvm_subscriber_options options = {.depth = 2};
  hpvm_publisher* publisher = hpvm_publisher_open(struct Scan, "lidar/scan", NULL, &error);
  CHECK(!holds ||
        hpvm_subscriber_descriptor(
            hpvm_subscriber_open(struct Scan, "lidar/scan", &options, &error), &error) >= 0);
  CHECK(hpvm_wait_for_subscribers(publisher, 1, 60000000000, &error) == HPVM_OK);
  for (int round = 0; round < 3; ++round, ++ranges[0]) {
    CHECK(hpvm_publish(publisher, &scan, 0, &error) == HPVM_OK);
  }
  /* It says that it is ready, and then waits for the end of its input. */
  return holds && (puts("ready") < 0 || fflush(stdout) != 0 || getchar() != EOF);
}
