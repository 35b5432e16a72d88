-- Revenue by customer.
model(name shop.revenue,kind incremental_by_time_range(time_column day,lookback 2), -- late rows
tags(daily,finance),audits(not_null(columns:=(id)),unique_values(columns:=(id))));
@DEF(cut,100);
with paid as (select * from shop.orders where status in ('paid','sent') and day between @start_date and @end_date),

-- One row for each customer.
latest as (select id,row_number() over (partition by id order by changed_at desc,version desc) as position from shop.customers)
select p.id, p.day, -- the day of the order
case when sum(p.amount)>@cut then 'large' when sum(p.amount)>0 then 'small' else 'none' end as size,
coalesce(max(p.shipping_address_line),max(p.billing_address_line),'no address on file') as address,
sum(p.amount*p.exchange_rate)-sum(p.discount*p.exchange_rate)-sum(p.refund*p.exchange_rate) as net
from paid p left join latest l on l.id=p.id and l.position=1 join (select id from shop.active) a using(id)
where p.id not in (select id from shop.blocked) group by p.id,p.day
union all select 0,@start_date,'none',null,0 order by 1
