//! The coordinator of a search on several ranks.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::communicator::Communicator;
use super::exchange::MessageExchange;
use super::message::EndReason;
use super::partition::{LoadBalancer, PartitionFunction};
use super::repartition::Repartitioner;
use super::send_buffer::SendBuffer;
use super::visitor::DistributedVisitor;
use crate::product::Product;
use crate::search::{
    AllGather, CheckpointSink, Coordinator, Partition, PartitionStatus, RoutingFormat,
    RoutingWorker, SearchControl, StateSpace, Stop, Visitor,
};
use crate::store::ResizeAction;
use crate::support::{MemoryLimit, encode_value, lock_mutex};
use crate::system::StateBatch;

pub struct DistributedCoordinator<'a> {
    communicator: Communicator<'a>,
    control: &'a SearchControl,
    exchange: MessageExchange<'a>,
    /// The load balancer, which is modified only between supersteps.
    load_balancer: Mutex<LoadBalancer>,
}

impl<'a> DistributedCoordinator<'a> {
    /// Returns `None` if `communicator` has no other rank. Must be called on the workers' pool.
    pub fn new(
        communicator: Communicator<'a>,
        control: &'a SearchControl,
        memory_limit: MemoryLimit,
    ) -> Option<Self> {
        Some(DistributedCoordinator {
            communicator,
            control,
            exchange: MessageExchange::new(communicator, memory_limit)?,
            load_balancer: Mutex::new(LoadBalancer::new(communicator.count)),
        })
    }

    fn get_partition_function(&self) -> PartitionFunction {
        lock_mutex(&self.load_balancer).partition_function.clone()
    }
}

impl AllGather for DistributedCoordinator<'_> {
    fn get_partition(&self) -> Partition {
        self.communicator.get_partition()
    }

    fn all_gather_bytes(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.communicator.all_gather_bytes(bytes)
    }
}

impl Coordinator for DistributedCoordinator<'_> {
    fn begin_search(&self) {
        *lock_mutex(&self.load_balancer) = LoadBalancer::new(self.communicator.count);
        self.exchange.sent_bytes.store(0, Relaxed);
    }

    fn retain_local_states(&self, states: &mut StateBatch) -> Vec<u32> {
        self.get_partition_function().retain_owned_states(self.communicator.rank, states)
    }

    fn run_worker(
        &self,
        worker: &mut dyn RoutingWorker,
        format: RoutingFormat,
        run: &mut dyn FnMut(&mut dyn Visitor),
    ) {
        let buffer = SendBuffer::new(self.get_partition(), self.get_partition_function(), format);
        run(&mut DistributedVisitor::new(&self.exchange, worker, buffer));
    }

    fn try_finish_superstep(&self, must_synchronize: bool) -> bool {
        self.exchange.try_finish_superstep(must_synchronize)
    }

    fn abort_superstep(&self) {
        self.exchange.abort_superstep();
    }

    fn announce_resize(&self, action: ResizeAction) {
        self.exchange.send_end_markers(EndReason::Resize(action));
    }

    fn is_resize_announced(&self, action: ResizeAction) -> bool {
        self.exchange.has_end_reason(EndReason::Resize(action))
    }

    fn record_level(&self, statuses: &[PartitionStatus]) {
        let level_sizes = Vec::from_iter(statuses.iter().map(|status| status.frontier_size));
        lock_mutex(&self.load_balancer).record_level(&level_sizes);
    }

    fn rebalance(
        &self,
        space: &mut StateSpace,
        product: &Product,
        statuses: &[PartitionStatus],
        checkpoint_sink: Option<&dyn CheckpointSink>,
    ) -> Result<(), Stop> {
        let DistributedCoordinator { communicator, control, .. } = *self;
        let mut repartitioner =
            Repartitioner { space, product, communicator, control, checkpoint_sink };
        repartitioner.rebalance_if_due(&mut lock_mutex(&self.load_balancer), statuses)
    }

    fn export_partitioning(&self) -> Vec<u8> {
        encode_value(&*lock_mutex(&self.load_balancer))
    }

    fn import_partitioning(&self, bytes: &[u8]) -> bool {
        postcard::from_bytes(bytes).map(|saved| *lock_mutex(&self.load_balancer) = saved).is_ok()
    }

    fn count_sent_bytes(&self) -> usize {
        self.exchange.sent_bytes.load(Relaxed)
    }
}
