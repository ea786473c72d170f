/* Usage: ranks FOLDER OWN SHARED
 *
 * Rank R writes (R + 1) * OWN bytes to FOLDER/R, and SHARED bytes to its part of FOLDER/shared. */

#include <err.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char zeros[1 << 20];

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc != 4)
        errx(2, "usage: ranks FOLDER OWN SHARED");
    const int own = (rank + 1) * atoi(argv[2]), part = atoi(argv[3]);

    char path[4096];
    snprintf(path, sizeof path, "%s/%d", argv[1], rank);
    const int file = open(path, O_WRONLY | O_CREAT, 0644);
    if (file < 0 || write(file, zeros, own) != own || close(file) != 0)
        err(1, "%s", path);

    /* Errors of MPI-IO are only returned, unless this is set. */
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File shared;
    snprintf(path, sizeof path, "%s/shared", argv[1]);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &shared);
    MPI_File_write_at(shared, (MPI_Offset)rank * part, zeros, part, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    return MPI_Finalize();
}
