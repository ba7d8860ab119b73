"""Tools and Chinese requests for the routing benchmark. All of it is model-written and model-labelled."""

# ruff: noqa: E501

# Name, Chinese description, English description, and two requests.
_TABLE = """
get_weather|查询城市的天气预报和气温|Get a city's weather forecast and temperature|明天上海会下雨吗|周末去杭州要带厚衣服吗
book_flight|预订飞机票|Book a plane ticket|帮我订一张周五去成都的机票|我想下周飞深圳
book_train|购买火车票或高铁票|Buy a train ticket|买两张去南京的高铁票|明早去天津的动车还有座吗
book_hotel|预订酒店房间|Reserve a hotel room|在西湖边订个酒店|出差要住三晚，找个住处
call_taxi|呼叫出租车或网约车|Order a taxi ride|帮我叫辆车去机场|我要打车回家
track_parcel|查询快递包裹的物流状态|Track the delivery of a parcel|我的快递到哪了|买的东西怎么还没送到
refund_order|为订单申请退款|Request a refund for an order|这个订单我要退款|东西坏了，把钱还给我
get_stock|查询商品的库存数量|Get the number of items in the warehouse|A1还有多少库存|仓库里这款还有货吗
create_invoice|开具发票|Issue an invoice|给我开一张增值税发票|报销需要票据，能开吗
transfer_money|向银行账户转账|Transfer money to a bank account|给房东转三千块|把钱汇到我妈的卡上
get_balance|查询账户余额|Get the balance of an account|我的余额是多少|卡里还剩多少钱
exchange_rate|查询货币之间的汇率|Get the exchange rate between currencies|今天美元汇率多少|一百欧元能换多少人民币
share_price|查询股票的实时价格|Get the current price of a share|茅台的股价是多少|今天大盘涨了没有
send_email|发送电子邮件|Send an e-mail|给客户发封邮件|把报告发到经理的邮箱
send_sms|发送手机短信|Send a text message to a phone|发短信告诉他我晚点到|给这个号码发条消息
add_event|在日历中创建日程或会议|Add a meeting to the calendar|安排周三下午的会议|把下周的面试记到日历上
set_alarm|设置闹钟|Set an alarm clock|定个七点的闹钟|明早六点叫我起床
translate|把文本翻译成另一种语言|Translate text into another language|把这段话翻译成英文|谢谢用日语怎么说
play_music|播放歌曲或歌单|Play a song or a playlist|放一首轻松的歌|我想听点爵士乐
find_recipe|查找菜谱和烹饪方法|Find a recipe and how to cook it|给我一个红烧肉的菜谱|番茄炒蛋怎么做
order_food|从餐厅点外卖|Order food for delivery|点一份外卖|饿了，送碗牛肉面过来
book_table|预订餐厅座位|Reserve a table at a restaurant|订今晚四个人的餐厅|周六想请客吃饭，留个包间
plan_route|规划驾车或步行路线|Plan a driving or walking route|规划一条去公司的路线|从这里到火车站怎么走
search_news|搜索最新新闻|Search the latest news|今天有什么新闻|最近国际上发生了什么大事
book_doctor|预约医院门诊挂号|Make an appointment with a doctor|帮我挂个皮肤科的号|牙疼，想去看医生
reset_password|重置用户的登录密码|Reset a user's login password|我忘记密码了|账号登不上去了
switch_light|打开或关闭灯光|Turn the lights on or off|把客厅的灯关了|房间太暗了
set_thermostat|调节空调温度|Set the air conditioner's temperature|空调调到二十六度|屋里太热了
buy_cinema_ticket|购买电影票|Buy cinema tickets|买两张今晚的电影票|想去影院看新上映的片子
request_leave|提交请假申请|Submit a request for leave from work|我下周一要请假|生病了，明天不能上班
run_query|在数据库上执行SQL查询|Run an SQL query on a database|用SQL统计上个月的订单|从数据库里取出所有用户
restart_server|重启服务器|Restart a server|重启一下生产服务器|那台机器卡死了，重新启动它
generate_image|根据描述生成图片|Generate a picture from a description|生成一张猫的图片|画一幅海边日落
top_up_phone|为手机充值话费|Top up a mobile phone's credit|充一百块话费|手机欠费停机了
pay_utilities|缴纳水电燃气费|Pay the water, electricity or gas bill|交一下这个月的电费|家里的煤气账单该付了
search_jobs|搜索招聘职位|Search job openings|北京有哪些招聘的职位|我想换一份工作
"""
_ROWS = [line.split("|") for line in _TABLE.strip().splitlines()]


def _tools(column):
    return [{"type": "function", "function": {"name": row[0], "description": row[column]}} for row in _ROWS]


CHINESE_TOOLS, ENGLISH_TOOLS = _tools(1), _tools(2)
REQUESTS = [{"query": query, "expected_tools": [row[0]]} for row in _ROWS for query in row[3:]]
