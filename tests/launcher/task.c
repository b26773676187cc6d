/* A task that only exchanges cards, for real launchers to start. Each card is a function of its
 * task's number, so that every task can check them all. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/launcher.h"

static void make_card(uint8_t *card, uint32_t task)
{
    for (uint32_t i = 0; i < LAUNCHER_CARD_BYTES; i++)
        card[i] = (uint8_t)(i * (2 * task + 1) + task);
}

static uint32_t number(const char *text)
{
    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static enum status take_part(struct exchange *exchange, struct error *err)
{
    struct pulse pulse = {0};
    enum status status = launcher_detect(&exchange->kind, err);

    if (status != STATUS_OK)
        return status;
    make_card(exchange->own,
              number(getenv(exchange->kind == LAUNCHER_PMI ? "PMI_RANK" : "PMIX_RANK")));
    status = launcher_exchange(exchange, &pulse, err);
    for (uint32_t task = 0; status == STATUS_OK && task < exchange->tasks; task++) {
        uint8_t card[LAUNCHER_CARD_BYTES];

        make_card(card, task);
        if (memcmp(card, exchange->cards[task], sizeof card) != 0)
            status = FAIL(err, STATUS_INTERNAL, "the card of task %" PRIu32 " is wrong", task);
    }
    return status;
}

int main(void)
{
    static const char *const kinds[] = {
        [LAUNCHER_NONE] = "alone", [LAUNCHER_PMIX] = "pmix", [LAUNCHER_PMI] = "pmi"};
    struct exchange *const exchange = calloc(1, sizeof *exchange);
    struct error err;

    if (!exchange)
        return EXIT_FAILURE;

    const enum status status = take_part(exchange, &err);
    if (status == STATUS_OK)
        printf("%s: task %" PRIu32 " of %" PRIu32 "\n", kinds[exchange->kind], exchange->task,
               exchange->tasks);
    else
        printf("failed: %s\n", err.text);
    free(exchange);
    return status == STATUS_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
