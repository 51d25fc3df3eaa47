/* The protocol of the NVML child, which has a socket as its standard input. A request is one
 * double: the steady time after which a card that has not answered counts as down. A reply is one
 * line: an outcome, then an encoded reading or an error message. After an error the child ends. */
#pragma once

/* Followed by the parent's pid. */
#define NVML_CHILD_ARGUMENT "--serve-nvml"

enum nvml_outcome {
    NVML_ANSWERED = 'A',
    NVML_NO_LIBRARY = 'L',
    NVML_NO_DRIVER = 'D',
    NVML_FAILED = 'F',
};
