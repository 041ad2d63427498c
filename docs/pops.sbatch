#!/bin/bash
# Counts one shard per task of a job array:  sbatch pops.sbatch COORDINATES RADIUS
# The array must be numbered from 0 without gaps. Add --gpus=1 to run on GPUs.
#SBATCH --job-name=pops
#SBATCH --array=0-15
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
set -eu

# To repeat single tasks, set SHARDS to the size of the whole array.
shards=${SHARDS:-$SLURM_ARRAY_TASK_COUNT}
mkdir -p shards
clustering pops -i "$1" -r "$2" --shard "$SLURM_ARRAY_TASK_ID/$shards" \
    -o "shards/$SLURM_ARRAY_TASK_ID.txt.gz"
